package commitlog

import (
	"errors"
	"time"
)

// IsSchemaChange reports whether an entry whose first table is this one is a mutation of system_schema.
func IsSchemaChange(first TableID) bool { return schemaTables[first] != nil }

// MayTruncate reports whether an entry whose first table is this one can record a TRUNCATE.
func MayTruncate(first TableID) bool { return first == localTable.ID }

// SchemaKeyspace returns the keyspace that a mutation of system_schema is about, or "" for any other
// entry. It works even where SchemaChange fails.
func SchemaKeyspace(entry []byte) string {
	c := cursor{data: entry}
	if c.count() == 0 || !IsSchemaChange(c.tableID()) {
		return ""
	}
	return string(c.vbytes())
}

// SchemaChange decodes a mutation of system_schema, without the look-up. The result shares nothing
// with entry, but ends the life of the Decoder's earlier results.
//
// CREATE carries a whole definition. ALTER carries the table's row and the columns that change,
// where a rename deletes one and writes another. DROP carries deleted rows. A change to nothing but
// indexes, functions or keyspace options may have no rows at all.
//
// The node keeps a segment in cdc_raw only if it holds a write to a table with CDC, and dropping a
// table starts a new segment, so a reader that was stopped may not get to see every change.
func (d *Decoder) SchemaChange(entry []byte) (*Schema, error) {
	updates, err := d.decode(entry, func(id TableID) *Table { return schemaTables[id] })
	if err != nil {
		return nil, err
	}
	s := &Schema{Keyspace: string(updates[0].Key)}
	for _, u := range updates {
		s.DroppedAt = max(s.DroppedAt, u.Deletion.Timestamp)
		s.Timestamp = max(s.Timestamp, s.DroppedAt)
		for _, row := range u.Rows {
			s.add(u.Table, row)
		}
	}
	return s, nil
}

// add takes in a row of a schema table. The node always writes such rows whole.
func (s *Schema) add(table *Table, row Row) {
	stamp := Stamp{Timestamp: max(row.Deletion.Timestamp, row.Liveness.Timestamp), Deleted: row.Deletion.Deleted}
	cells := systemCells{}
	for _, cell := range row.Cells {
		if !cell.Tombstone && (!row.Deletion.Deleted || cell.Timestamp > row.Deletion.Timestamp) {
			cells[table.Columns[cell.Column].Name] = cell.Value
			stamp = Stamp{Timestamp: max(stamp.Timestamp, cell.Timestamp)}
		}
	}
	s.Timestamp = max(s.Timestamp, stamp.Timestamp)
	name := func(i int) string { return string(row.Clustering[i]) }
	switch table.Name {
	case "tables", "views":
		s.Tables = append(s.Tables, TableRow{Stamp: stamp, Name: name(0), ID: cells.read("id").tableID(),
			CDC: cells.read("cdc").u8() != 0, View: table.Name == "views"})
	case "columns":
		s.Columns = append(s.Columns, ColumnRow{Stamp: stamp, Table: name(0), Name: name(1), Kind: string(cells["kind"]),
			Position: int(int32(cells.read("position").u32())), Type: string(cells["type"]), Order: string(cells["clustering_order"])})
	case "dropped_columns":
		s.Dropped = append(s.Dropped, DroppedRow{Stamp: stamp, Table: name(0), Name: name(1), Kind: string(cells["kind"]),
			Type: string(cells["type"]), DroppedMillis: int64(cells.read("dropped_time").u64())})
	case "types":
		s.Types = append(s.Types, TypeRow{Stamp: stamp, Name: name(0),
			FieldNames: cells.texts("field_names"), FieldTypes: cells.texts("field_types")})
	}
}

// systemCells holds a row's values by column name. An absent one reads as zero.
type systemCells map[string][]byte

func (s systemCells) read(column string) *cursor { return &cursor{data: s[column]} }

// texts reads a frozen list of text.
func (s systemCells) texts(column string) (texts []string) {
	c := s.read(column)
	for n := c.u32(); n > 0 && c.left() > 0; n-- {
		texts = append(texts, string(c.member()))
	}
	return texts
}

// A Truncation is a node's record that it has carried out a TRUNCATE. Each node has its own time.
// A starting node also truncates some system tables.
type Truncation struct {
	Table TableID
	Time  time.Time // to the millisecond
}

// Truncations returns what an entry records as truncated, which for most is nothing. It does not
// use the look-up, but ends the life of the Decoder's earlier results.
func (d *Decoder) Truncations(entry []byte) ([]Truncation, error) {
	updates, err := d.decode(entry, func(id TableID) *Table {
		if MayTruncate(id) {
			return localTable
		}
		return nil
	})
	// The node writes truncated_at in a mutation of its own, so any other table or column rules it out.
	var otherTable *UnknownTableError
	var otherColumn *UnknownColumnError
	if errors.As(err, &otherTable) || errors.As(err, &otherColumn) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found []Truncation
	for _, row := range updates[0].Rows {
		for _, cell := range row.Cells {
			if cell.Tombstone { // the table was dropped
				continue
			}
			// The value is: u64 segment id | u32 offset | u64 milliseconds (SystemKeyspace.truncationAsMapEntry).
			path, value := cursor{data: cell.Path}, cursor{data: cell.Value}
			value.take(12)
			found = append(found, Truncation{path.tableID(), time.UnixMilli(int64(value.u64())).UTC()})
			if path.short || value.short {
				return nil, &MalformedError{localTable, len(entry), "a record of truncation is too short"}
			}
		}
	}
	return found, nil
}
