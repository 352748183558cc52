package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gocql/gocql"
)

// schemaColumns gives, for each table of system_schema, what commitlog.Schema holds of it.
var schemaColumns = map[string]string{
	"tables":          "table_name, id, cdc, writetime(id) AS timestamp",
	"views":           "view_name AS table_name, id, cdc, writetime(id) AS timestamp",
	"columns":         "table_name, column_name, kind, position, type, clustering_order, writetime(kind) AS timestamp",
	"dropped_columns": "table_name, column_name, kind, type, tounixtimestamp(dropped_time) AS dropped_time, writetime(type) AS timestamp",
	"types":           "type_name, field_names, field_types, writetime(field_names) AS timestamp",
}

// answers holds the results of SELECT JSON by table.
type answers map[string][]string

// readAnswers returns the files of schema rows and table rows, by name.
func readAnswers(ctx context.Context, session *gocql.Session) (map[string][]byte, error) {
	schema, rows := answers{}, answers{}
	for table, columns := range schemaColumns {
		query := fmt.Sprintf("SELECT JSON %s FROM system_schema.%s WHERE keyspace_name = '%s'", columns, table, keyspace)
		if err := schema.read(table, session.Query(query).WithContext(ctx)); err != nil {
			return nil, err
		}
	}
	for _, text := range slices.Concat(schema["tables"], schema["views"]) {
		var table struct {
			Name string `json:"table_name"`
		}
		if err := json.Unmarshal([]byte(text), &table); err != nil {
			return nil, err
		}
		if err := rows.read(table.Name, session.Query("SELECT JSON * FROM "+table.Name).WithContext(ctx)); err != nil {
			return nil, err
		}
	}
	return map[string][]byte{"schema.json.gz": schema.json(), "rows.json.gz": rows.json()}, nil
}

func (a answers) read(table string, query *gocql.Query) error {
	a[table] = nil
	rows := query.Iter()
	for row := ""; rows.Scan(&row); {
		a[table] = append(a[table], row)
	}
	if err := rows.Close(); err != nil {
		return fmt.Errorf("%s: %w", query.Statement(), err)
	}
	return nil
}

// json keeps the node's text of each row, on a line of its own.
func (a answers) json() []byte {
	var members []string
	for _, table := range slices.Sorted(maps.Keys(a)) {
		members = append(members, fmt.Sprintf("%q: [\n%s\n]", table, strings.Join(a[table], ",\n")))
	}
	return []byte("{\n" + strings.Join(members, ",\n") + "\n}\n")
}

// save replaces dir with the given files and those of cdc_raw. Segments are gzipped, being mostly zeros
// or repeats.
func save(dir, cdcRaw string, files map[string][]byte) error {
	entries, err := os.ReadDir(cdcRaw)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := strings.Replace(entry.Name(), ".log", ".log.gz", 1)
		if files[name], err = os.ReadFile(filepath.Join(cdcRaw, entry.Name())); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for name, data := range files {
		if err := writeFile(filepath.Join(dir, name), data); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, data []byte) error {
	if filepath.Ext(path) != ".gz" {
		return os.WriteFile(path, data, 0o644)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(data); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, packed.Bytes(), 0o644)
}
