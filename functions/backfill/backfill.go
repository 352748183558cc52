// Package backfill publishes the rows that a table already has. It scans by token range, and gives the
// rows to a source as a second log.
package backfill
