package mapping

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/avro"
	"cqlflow/codec/change"
	"cqlflow/codec/cql"
)

// drawChange returns a change to a table of random types, and what a mirror must bind to each variable.
func drawChange(s *sampler) (*change.Event, map[string]string) {
	table := &cql.Table{Keyspace: "a", Name: "b"}
	e := &change.Event{Op: pick(s, change.Insert, change.Update, change.Snapshot), Table: table, Time: s.Int64N(1 << 60)}
	want := map[string]string{}
	for i, role := range []cql.Role{cql.PartitionKey, cql.Clustering, cql.Regular, cql.Regular, pick(s, cql.Regular, cql.Static)} {
		c := cql.Column{Name: fmt.Sprint("c", i), Role: role, Type: s.typ(3, i < 2)}
		if !isKey(c) && c.Type.Kind != cql.Tuple && s.IntN(2) == 0 {
			c.Type.Frozen = false
		}
		table.Columns = append(table.Columns, c)
		cell := change.Cell{Column: i, Data: s.value(c.Type)}
		for role == cql.PartitionKey && len(cell.Data) == 0 { // which Cassandra refuses
			cell.Data = s.value(c.Type)
		}
		switch inParts := c.Type.MultiCell() && (c.Type.Kind == cql.Set || c.Type.Kind == cql.Map); {
		case isKey(c):
			e.Key = append(e.Key, cell.Data)
		case inParts && s.IntN(2) == 0:
			e.Add, c.Name = append(e.Add, cell), c.Name+" (add)"
		case inParts && c.Type.Kind == cql.Set && s.IntN(2) == 0:
			e.Remove, c.Name = append(e.Remove, cell), c.Name+" (remove)"
		default:
			cell.Data = pick(s, nil, cell.Data, cell.Data, cell.Data, cell.Data)
			e.Set = append(e.Set, cell)
		}
		want[c.Name] = spellCell(cell.Data)
	}
	return e, want
}

func spellCell(data []byte) string {
	if data == nil {
		return "null"
	}
	return fmt.Sprintf("0x%x", data)
}

func checkMirrored(t *testing.T, seed uint64) {
	e, want := drawChange(&sampler{Rand: rand.New(rand.NewPCG(seed, 0))})
	plan := mustCompile(t, testSpec("mirror"), e.Table)
	for _, asAvro := range []bool{false, true} {
		encoder := must(change.NewEncoder(e.Table, change.Options{Name: "a.b", Avro: asAvro, Change: true}))
		value := codec.Payload{Data: must(encoder.AppendChange(nil, e))}
		if _, schema := encoder.Schemas(); asAvro {
			value.Schema = must(avro.Parse(schema))
		}
		var row Row
		if err := plan.Apply(&Message{Value: value}, &row); err != nil || row.OwnTime != e.Time {
			t.Fatalf("seed %d: %.2000q has the time %d: %v", seed, value.Data, row.OwnTime, err)
		}
		got := map[string]string{}
		for _, bound := range append(row.More, row.Bound) {
			for i, cell := range bound.Cells {
				if name := bound.Statement.Variables[i].Name; !cell.Unset && name[0] == 'c' && (got[name] == "" || got[name] == want[name]) {
					got[name] = spellCell(cell.Data)
				}
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: %.2000q of %v\n got %.2000v\nwant %.2000v", seed, value.Data, e.Table.Columns, got, want)
		}
	}
}

func TestAnyValueSurvivesAMirror(t *testing.T) {
	for seed := range uint64(500) {
		checkMirrored(t, seed)
	}
}

func FuzzMirror(f *testing.F) {
	f.Add(uint64(500))
	f.Fuzz(checkMirrored)
}
