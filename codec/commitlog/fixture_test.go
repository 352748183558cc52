package commitlog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The fixtures were written by real nodes: integration/segments remakes them, and holds their workload.
var fixtureNames = []string{"4.0-snappy", "4.1-deflate", "4.1-lz4", "5.0-plain", "5.0-v8-zstd"}

const fixtureKeyspace = "fixture"

type fixture struct {
	files   []segmentFile
	entries [][]byte // of all the files
	schema  Schema   // as the node gave it at the end
	rows    map[string][]map[string]json.RawMessage
}

type segmentFile struct {
	Segment
	data  []byte
	state State
}

func (f segmentFile) reader(mode Mode, from int64) *Reader {
	return NewReader(bytes.NewReader(f.data), f.Segment, mode, from)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gunzip(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

func loadFixture(t testing.TB, name string) *fixture {
	t.Helper()
	dir, f := filepath.Join("testdata", name), &fixture{}
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.log.gz"))) {
		segment, _, _ := ParseFileName(strings.TrimSuffix(filepath.Base(path), ".gz"))
		file := segmentFile{Segment: segment, data: gunzip(path)}
		file.state = State{Size: int64(len(file.data)), Final: true}
		if text, err := os.ReadFile(filepath.Join(dir, segment.IndexName())); err == nil {
			index, ok := ParseIndex(text)
			if !ok || !index.Completed {
				t.Fatalf("%s holds %q", segment.IndexName(), text)
			}
			file.state.Observe(index, file.state.Size)
		}
		r := file.reader(Durable, 0)
		entries, err := drain(r, file.state)
		if !errors.Is(err, io.EOF) || r.Torn() != nil || (file.state.Synced > 0 && r.Position() != file.state.Synced) {
			t.Fatalf("%s: %v at %d of %d; torn: %v", segment, err, r.Position(), file.state.Synced, r.Torn())
		}
		for _, e := range entries {
			f.entries = append(f.entries, e.Data)
		}
		f.files = append(f.files, file)
	}
	var saved struct {
		Schema
		Views []TableRow
	}
	err := errors.Join(json.Unmarshal(gunzip(filepath.Join(dir, "schema.json.gz")), &saved),
		json.Unmarshal(gunzip(filepath.Join(dir, "rows.json.gz")), &f.rows))
	if err != nil {
		t.Fatal(err)
	}
	for _, view := range saved.Views {
		view.View = true
		saved.Tables = append(saved.Tables, view)
	}
	saved.Keyspace = fixtureKeyspace
	f.schema.Merge(&saved.Schema)
	return f
}

func eachFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	for _, name := range fixtureNames {
		t.Run(name, func(t *testing.T) { test(t, loadFixture(t, name)) })
	}
}

// drain returns copies of the entries up to the first error, and that error.
func drain(r *Reader, state State) ([]Entry, error) {
	var entries []Entry
	for {
		e, err := r.Next(state)
		if err != nil {
			return entries, err
		}
		e.Data = slices.Clone(e.Data)
		entries = append(entries, e)
	}
}

// A catalog keeps the latest definition of every table that it has been told of.
type catalog struct {
	keyspaces map[string]*Schema
	tables    map[TableID]*Table
}

func newCatalog() *catalog { return &catalog{map[string]*Schema{}, map[TableID]*Table{}} }

func (c *catalog) lookup(id TableID) *Table { return c.tables[id] }

func (c *catalog) merge(t testing.TB, change *Schema) {
	t.Helper()
	if c.keyspaces[change.Keyspace] == nil {
		c.keyspaces[change.Keyspace] = &Schema{}
	}
	s := c.keyspaces[change.Keyspace]
	s.Merge(change)
	for _, row := range s.Tables {
		if row.Deleted {
			continue
		}
		table, err := s.Table(row)
		if err != nil {
			t.Fatal(err)
		}
		c.tables[row.ID] = table
	}
}

// learn takes in an entry if it is a schema change.
func (c *catalog) learn(t testing.TB, entry []byte) {
	t.Helper()
	if _, first := Peek(entry); !IsSchemaChange(first) {
		return
	}
	change, err := NewDecoder(nil).SchemaChange(entry)
	if err != nil {
		t.Fatal(err)
	}
	c.merge(t, change)
}

// learnt returns all that the log tells of tables, the system's own included.
func (f *fixture) learnt(t testing.TB) *catalog {
	c := newCatalog()
	for _, entry := range f.entries {
		c.learn(t, entry)
	}
	return c
}

// live returns the tables that the node had at the end.
func (f *fixture) live(t testing.TB) *catalog {
	c := newCatalog()
	c.merge(t, &f.schema)
	return c
}

func (f *fixture) id(table string) TableID {
	return f.schema.Tables[slices.IndexFunc(f.schema.Tables, func(r TableRow) bool { return r.Name == table })].ID
}

// entriesOf returns the entries whose first update is to a table.
func (f *fixture) entriesOf(table string) (entries [][]byte) {
	for _, entry := range f.entries {
		if _, first := Peek(entry); first == f.id(table) {
			entries = append(entries, entry)
		}
	}
	return entries
}
