package main

import (
	"context"
	_ "embed" // for the workload
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/integration/servers"
)

const keyspace = "fixture"

//go:embed workload.cql
var workload string

// exercise runs the workload and returns the files that record the node's answers.
func (f fixture) exercise(ctx context.Context, address string) (map[string][]byte, error) {
	cluster := gocql.NewCluster(address)
	cluster.ProtoVersion, cluster.NumConns, cluster.Consistency = 4, 1, gocql.One
	cluster.Timeout, cluster.ConnectTimeout = 2*time.Minute, 2*time.Minute
	setup, err := cluster.CreateSession()
	if err != nil {
		return nil, err
	}
	defer setup.Close()
	create := "CREATE KEYSPACE " + keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
	if err := setup.Query(create).WithContext(ctx).Exec(); err != nil {
		return nil, err
	}
	cluster.Keyspace = keyspace
	session, err := cluster.CreateSession()
	if err != nil {
		return nil, err
	}
	defer session.Close()
	var failures []error
	for _, statement := range slices.Concat(f.statements(), wideStatements()) {
		if err := session.Query(statement).WithContext(ctx).Exec(); err != nil {
			failures = append(failures, fmt.Errorf("%.100s: %w", statement, err))
		}
	}
	if failures != nil {
		return nil, errors.Join(failures...)
	}
	return readAnswers(ctx, session)
}

// statements returns those of workload.cql that the fixture's node can run.
func (f fixture) statements() []string {
	runs := map[string]bool{"5.0": f.release == servers.Cassandra50, "version 8": f.version8}
	var statements []string
	for line := range strings.Lines(strings.ReplaceAll(workload, "\n  ", " ")) {
		statement, needs, limited := strings.Cut(strings.TrimSpace(line), " -- needs ")
		if statement != "" && !strings.HasPrefix(statement, "--") && (!limited || runs[needs]) {
			statements = append(statements, statement)
		}
	}
	return statements
}

// wideStatements reach the encodings that start at 64 columns and at 33 clustering columns. The rows
// of a batch share one list of names, of which each has a subset.
func wideStatements() []string {
	statements := []string{
		fmt.Sprintf("CREATE TABLE wide (k int, c int, %s, PRIMARY KEY (k, c)) WITH cdc = true", series("v%02d int", 0, 131)),
		fmt.Sprintf("CREATE TABLE deep (k int, %s, v int, PRIMARY KEY (k, %s)) WITH cdc = true",
			series("c%d text", 0, 34), series("c%d", 0, 34)),
		fmt.Sprintf("INSERT INTO deep (k, %s, v) VALUES (1, '', %s, '', 'z', 1)", series("c%d", 0, 34), series("'%d'", 1, 32)),
	}
	for _, n := range []int{63, 64, 131} {
		batch := fmt.Sprintf("BEGIN UNLOGGED BATCH INSERT INTO wide (k, c) VALUES (%d, -1);", n)
		for c, span := range [][2]int{{0, n}, {n - 1, n}, {1, n / 2}, {1, n/2 + 1}, {0, n - 1}} {
			batch += fmt.Sprintf("INSERT INTO wide (k, c, %s) VALUES (%d, %d, %s);",
				series("v%02d", span[0], span[1]), n, c, series("%d", span[0], span[1]))
		}
		statements = append(statements, batch+"APPLY BATCH")
	}
	return statements
}

// series formats each number of a half-open range, with commas between.
func series(format string, from, to int) string {
	var parts []string
	for i := from; i < to; i++ {
		parts = append(parts, fmt.Sprintf(format, i))
	}
	return strings.Join(parts, ", ")
}
