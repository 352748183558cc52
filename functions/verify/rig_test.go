package verify

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/functions/source"
	"cqlflow/mapping"
)

// A rig is one table and its topics, in memory.
type rig struct {
	t     testing.TB
	table *cql.Table

	rows       [][][]byte
	defaultTTL int64
	records    []functions.Record
	visited    int
	losses     []functions.Loss

	looks int
	// beforeLook, if set, is called with the number of each look, from 1.
	beforeLook func(int)
	limit      int
}

func newRig(t testing.TB, columns string) *rig {
	tables, err := cql.ParseSchema("CREATE TYPE k.place (city text, zip int); CREATE TABLE k.t " + columns + ";")
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t: t, table: tables[0]}
}

// row reads a JSON object of column values.
func (r *rig) row(text string) [][]byte {
	object, err := json.Parse([]byte(text))
	if err != nil {
		r.t.Fatal(text, err)
	}
	row := make([][]byte, len(r.table.Columns))
	for i, c := range r.table.Columns {
		if v := object.Member(c.Name); v != nil && v.Kind != codec.Null {
			if row[i], _, err = cql.NewExactEncoder(c.Type)([]byte{}, v); err != nil {
				r.t.Fatal(text, err)
			}
		}
	}
	return row
}

func (r *rig) holds(rows ...string) {
	r.rows = nil
	for _, text := range rows {
		r.rows = append(r.rows, r.row(text))
	}
}

// A message goes to the topic "in" unless it names another. An empty value is null.
type message struct {
	topic, key, value string
	partition         int32
	millis            int64    // its event time
	headers           []string // each as name=value
}

func (r *rig) send(messages ...message) {
	for _, m := range messages {
		var record functions.Record
		record.Topic, record.Partition, record.EventTime, record.PublishTime = "in", m.partition, m.millis, m.millis
		record.ID, record.Key.Data = functions.Offset(int64(len(r.records))), []byte(m.key)
		if m.topic != "" {
			record.Topic = m.topic
		}
		if m.value != "" {
			record.Value.Data = []byte(m.value)
		}
		for _, h := range m.headers {
			name, value, _ := strings.Cut(h, "=")
			record.Headers = append(record.Headers, mapping.Header{Name: name, Value: []byte(value)})
		}
		r.records = append(r.records, record)
	}
}

func (r *rig) Advance(_ context.Context, visit func(*functions.Record) error) error {
	if r.looks++; r.beforeLook != nil {
		r.beforeLook(r.looks)
	}
	for ; r.visited < len(r.records); r.visited++ {
		if err := visit(&r.records[r.visited]); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) Topics() []string                                      { return nil }
func (r *rig) Losses(context.Context) ([]functions.Loss, error)      { return r.losses, nil }
func (r *rig) DefaultTTL(context.Context, *cql.Table) (int64, error) { return r.defaultTTL, nil }

func (r *rig) Select(_ context.Context, s Selection, visit func([][]byte) error) error {
	for _, row := range r.rows {
		if !slices.EqualFunc(row[:len(s.Key)], s.Key, identical) {
			continue
		}
		selected := slices.Clone(row)
		for i := len(r.table.PrimaryKey()); i < len(row); i++ {
			if !slices.Contains(s.Columns, i) {
				selected[i] = nil
			}
		}
		if err := visit(selected); err != nil || s.Key != nil {
			return err
		}
	}
	return nil
}

func (r *rig) Version(context.Context) (string, error)                   { return "", nil }
func (r *rig) Table(context.Context, string, string) (*cql.Table, error) { return r.table, nil }

func (r *rig) Prepare(_ context.Context, table *cql.Table, statement string) (*mapping.Prepared, error) {
	if !strings.Contains(statement, ":") {
		return nil, nil
	}
	return mapping.DescribeQuery(statement, table)
}

// check runs a comparison whose runs are tiny, and returns its report and the number of differences.
func (r *rig) check(run func(Options) (int64, error)) (string, int64) {
	r.t.Helper()
	var report strings.Builder
	r.visited, r.looks = 0, 0
	directory := r.t.TempDir()
	differences, err := run(Options{
		Replay: r, Database: r, Rechecks: 6, Limit: r.limit, TempDir: directory, runBytes: 2000,
		Print: func(line string) { report.WriteString(line + "\n") },
		Progress: func(string) {
			if files, _ := os.ReadDir(directory); len(files) > 0 {
				r.t.Errorf("%s would outlast a kill", files[0].Name())
			}
		},
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return report.String(), differences
}

func (r *rig) asSource(capture source.Capture) (string, int64) {
	r.t.Helper()
	return r.check(func(o Options) (int64, error) {
		return Source(context.Background(), o, []Stream{{source.Stream{Capture: capture, Topic: "in", Name: "k.t"}, r.table}})
	})
}

// asSink maps the topic "in" by the first spec, and "other" by any second.
func (r *rig) asSink(specs ...mapping.Spec) (string, int64) {
	r.t.Helper()
	settings, topics := sink.Settings{Topics: map[string][]sink.Target{}}, []string{"in", "other"}[:len(specs)]
	for i, spec := range specs {
		if spec.Keyspace, spec.Table, spec.DeletesEnabled = "k", "t", spec.Query == ""; spec.TTL == 0 {
			spec.TTL = -1
		}
		settings.Topics[topics[i]] = []sink.Target{{Spec: spec}}
	}
	catalog, problems, err := sink.NewCatalog(context.Background(), r, &settings, slog.New(slog.DiscardHandler))
	for _, p := range problems {
		if !p.Warning {
			err = errors.Join(err, errors.New(p.Message))
		}
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return r.check(func(o Options) (int64, error) { return Sink(context.Background(), o, catalog, topics) })
}

func wantReport(t testing.TB, report string, differences, want int64, parts ...string) {
	t.Helper()
	if differences != want || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(report, part) }) {
		t.Errorf("want %d differences and %q, got %d in:\n%s", want, parts, differences, report)
	}
}
