package codec_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/avro"
	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	cqljson "cqlflow/codec/json"
	"cqlflow/codec/relay"
)

// The files in testdata/stored hold what earlier versions left in topics, so they must open for ever.
// They are never made again or edited. A new format adds files beside them.

type storedRecord struct {
	Means  []string
	Record []byte
}

// A storedTable is a table's change events. What they mean is spelt in the bytes that Cassandra logged.
type storedTable struct {
	Definition commitlog.Schema
	AvroSchema string
	Changes    []storedChange
}

type storedChange struct {
	Means, JSON string
	Avro        []byte // nil for an empty int, which Avro cannot tell from null
}

func readStored[T any](t *testing.T, name string) (all []T) {
	data, err := os.ReadFile("testdata/stored/" + name)
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if err != nil || len(all) == 0 {
		t.Fatalf("%s: %d items, %v", name, len(all), err)
	}
	return all
}

func spellValues(values ...[]byte) string {
	var texts []string
	for _, value := range values {
		if value == nil {
			texts = append(texts, "null")
		} else {
			texts = append(texts, fmt.Sprintf("0x%x", value))
		}
	}
	return strings.Join(texts, ",")
}

func spellEvent(e *change.Event) string {
	text := fmt.Sprintf("%s at %d ttl %d until %d in %s key %s", e.Op, e.Time, e.TTL, e.ExpiresAt, spellValues(e.PartitionKey), spellValues(e.Key...))
	for i, cells := range [][]change.Cell{e.Set, e.Add, e.Remove} {
		for _, c := range cells {
			text += fmt.Sprintf(" %s%s%s", e.Table.Columns[c.Column].Name, []string{"=", "+=", "-="}[i], spellValues(c.Data))
		}
	}
	for _, column := range e.Unread {
		text += " read " + e.Table.Columns[column].Name
	}
	if e.Op == change.DeleteRange {
		text += fmt.Sprintf(" from (%s) %t to (%s) %t", spellValues(e.Start.Values...), e.Start.Inclusive, spellValues(e.End.Values...), e.End.Inclusive)
	}
	return text
}

func spellType(t *cql.Type, userTypes map[string]bool) string {
	var elems []string
	for _, elem := range t.Elems {
		elems = append(elems, spellType(elem, userTypes))
	}
	if t.Kind == cql.UDT {
		userTypes[fmt.Sprint(t.Name, t.FieldNames, elems)] = true
	}
	return t.String()
}

func spellRecord(r *relay.Record) []string {
	roles := map[cql.Role]string{cql.PartitionKey: " partition", cql.Clustering: " clustering", cql.Static: " static"}
	var columns []string
	userTypes := map[string]bool{}
	for _, c := range r.Table.Columns {
		columns = append(columns, c.Name+" "+spellType(c.Type, userTypes)+roles[c.Role])
	}
	lines := []string{fmt.Sprintf("%s %s (%s) first keyed %s with %s",
		r.Table.ID, r.Table.Table, strings.Join(columns, ", "), r.Table.FirstKeyNames, slices.Sorted(maps.Keys(userTypes)))}
	switch r.Kind {
	case relay.DDL:
		lines = append(lines, fmt.Sprintf("%s at %d by %s: %s", r.Op, r.Time, r.Reader, r.CQL))
	case relay.Snapshot:
		lines = append(lines, fmt.Sprint("scanned at ", r.Scanned.UnixMicro()))
	}
	for i := range r.Events {
		lines = append(lines, r.Events[i].ID.String()+" "+spellEvent(&r.Events[i]))
	}
	return lines
}

func TestStoredEventsTopicRecords(t *testing.T) {
	for _, stored := range readStored[storedRecord](t, "events-1.json") {
		var got []string
		if beat, ok := relay.DecodeHeartbeat(stored.Record); ok {
			got = []string{"heartbeat of " + beat.HostID + " on " + beat.Host}
		} else if record, err := new(relay.Decoder).Decode(stored.Record); err != nil {
			got = []string{err.Error()}
		} else {
			got = spellRecord(record)
		}
		if !slices.Equal(got, stored.Means) {
			t.Errorf("got  %q\nwant %q", got, stored.Means)
		}
		newer := bytes.Clone(stored.Record)
		newer[0] = 8
		_, taken := relay.DecodeHeartbeat(newer)
		if _, err := new(relay.Decoder).Decode(newer); taken || !errors.Is(err, relay.ErrNewer) {
			t.Errorf("a newer record gave %t, %v", taken, err)
		}
	}
}

func TestStoredChangeEvents(t *testing.T) {
	for _, stored := range readStored[storedTable](t, "changes-1.json") {
		table, tableErr := stored.Definition.Table(stored.Definition.Tables[0])
		schema, schemaErr := avro.Parse(stored.AvroSchema)
		if err := errors.Join(tableErr, schemaErr); err != nil {
			t.Fatal(err)
		}
		decoder := change.NewDecoder(table.Table)
		for _, c := range stored.Changes {
			for format, value := range map[string]codec.Payload{"JSON": {Data: []byte(c.JSON), Schema: cqljson.Detect}, "Avro": {Data: c.Avro, Schema: schema}} {
				if value.Data == nil {
					continue
				}
				if e, err := decoder.Change(value); err != nil {
					t.Errorf("%s of %s: %v", format, c.Means, err)
				} else if got := spellEvent(e); got != c.Means || string(decoder.Published()) != table.String() {
					t.Errorf("%s of %s:\ngot  %s\nwant %s", format, decoder.Published(), got, c.Means)
				}
			}
		}
	}
}
