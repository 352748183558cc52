package commitlog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec/cql"
	codecjson "cqlflow/codec/json"
)

// A model folds one table's updates by Cassandra's rules.
type model map[string]*modelPartition

type modelPartition struct {
	key       [][]byte
	deletions []Range // one of the whole partition has no bounds
	static    *modelRow
	rows      map[string]*modelRow
}

type modelRow struct {
	clustering [][]byte
	liveness   []Liveness
	deletions  map[string][]int64 // by column; "" for the row
	cells      map[string]map[string]Cell
}

func newModelRow(clustering [][]byte) *modelRow {
	return &modelRow{clustering: slices.Clone(clustering), deletions: map[string][]int64{}, cells: map[string]map[string]Cell{}}
}

func (m model) apply(u Update) {
	p := m[string(u.Key)]
	if p == nil {
		p = &modelPartition{key: slices.Clone(u.KeyValues), static: newModelRow(nil), rows: map[string]*modelRow{}}
		m[string(u.Key)] = p
	}
	if u.Deletion.Deleted {
		p.deletions = append(p.deletions, Range{Deletion: u.Deletion})
	}
	for _, r := range u.Ranges {
		r.Start.Values, r.End.Values = slices.Clone(r.Start.Values), slices.Clone(r.End.Values)
		p.deletions = append(p.deletions, r)
	}
	if u.Static != nil {
		p.static.apply(u.Table, *u.Static)
	}
	for _, row := range u.Rows {
		key := fmt.Sprintf("%x", row.Clustering)
		if p.rows[key] == nil {
			p.rows[key] = newModelRow(row.Clustering)
		}
		p.rows[key].apply(u.Table, row)
	}
}

func (r *modelRow) apply(table *Table, row Row) {
	if row.Liveness.Present {
		r.liveness = append(r.liveness, row.Liveness)
	}
	if row.Deletion.Deleted {
		r.deletions[""] = append(r.deletions[""], row.Deletion.Timestamp)
	}
	for _, c := range row.Cleared {
		name := table.Columns[c.Column].Name
		r.deletions[name] = append(r.deletions[name], c.Timestamp)
	}
	for _, c := range row.Cells {
		name := table.Columns[c.Column].Name
		if r.cells[name] == nil {
			r.cells[name] = map[string]Cell{}
		}
		if old, ok := r.cells[name][string(c.Path)]; !ok || c.Timestamp >= old.Timestamp {
			r.cells[name][string(c.Path)] = c
		}
	}
}

// deletedUpTo returns the latest deletion that covers a row, or with no clustering the static row.
// The workload's ranges are all over an ascending int and a descending one.
func (p *modelPartition) deletedUpTo(clustering [][]byte) int64 {
	inside := func(b Bound, side int) bool {
		for i, value := range b.Values {
			if clustering == nil {
				return false
			}
			order := cmp.Compare(int32(binary.BigEndian.Uint32(clustering[i])), int32(binary.BigEndian.Uint32(value)))
			if order != 0 {
				return order*[]int{1, -1}[i] == side
			}
		}
		return b.Inclusive || len(b.Values) == 0
	}
	latest := int64(math.MinInt64)
	for _, r := range p.deletions {
		if inside(r.Start, 1) && inside(r.End, -1) {
			latest = max(latest, r.Deletion.Timestamp)
		}
	}
	return latest
}

// resolve returns the row's values by column name, and whether an INSERT keeps it alive.
func (r *modelRow) resolve(table *Table, deleted int64) (values map[string][]byte, inserted bool) {
	deleted = slices.Max(append([]int64{deleted}, r.deletions[""]...))
	for _, l := range r.liveness {
		inserted = (inserted || l.Timestamp > deleted) && l.TTL != math.MaxInt32 // which is how a view drops a row
	}
	values = map[string][]byte{}
	for name, byPath := range r.cells {
		cleared := slices.Max(append([]int64{deleted}, r.deletions[name]...))
		cells := slices.DeleteFunc(slices.Collect(maps.Values(byPath)), func(c Cell) bool { return c.Tombstone || c.Timestamp <= cleared })
		if len(cells) > 0 {
			values[name] = assemble(table.Column(name).Type, cells)
		}
	}
	return values, inserted
}

// assemble joins a column's cells into the value that SELECT would send.
func assemble(t *cql.Type, cells []Cell) (value []byte) {
	add := func(part []byte) {
		length := len(part)
		if part == nil {
			length = -1
		}
		value = append(binary.BigEndian.AppendUint32(value, uint32(length)), part...)
	}
	switch {
	case t.Kind == cql.Counter: // a lone node has one shard, which ends in its total
		return cells[0].Value[len(cells[0].Value)-8:]
	case !t.MultiCell():
		return cells[0].Value
	case t.Kind == cql.UDT:
		fields := make([][]byte, len(t.Elems))
		for _, c := range cells {
			fields[binary.BigEndian.Uint16(c.Path)] = c.Value
		}
		for _, field := range fields {
			add(field)
		}
		return value
	case t.Kind == cql.List:
		byTime := func(c Cell) []byte { return slices.Concat(c.Path[6:8], c.Path[4:6], c.Path[:4], c.Path[8:]) }
		slices.SortFunc(cells, func(a, b Cell) int { return bytes.Compare(byTime(a), byTime(b)) })
	}
	value = binary.BigEndian.AppendUint32(nil, uint32(len(cells)))
	for _, c := range cells {
		if t.Kind != cql.List {
			add(c.Path)
		}
		if t.Kind != cql.Set {
			add(c.Value)
		}
	}
	return value
}

// selectAll returns the table's rows as sorted text.
func (m model) selectAll(table *Table, isView bool) (rows []string) {
	for _, p := range m {
		statics, _ := p.static.resolve(table, p.deletedUpTo(nil))
		add := func(values map[string][]byte, clustering [][]byte) {
			maps.Copy(values, statics)
			for i, value := range slices.Concat(p.key, clustering) {
				values[table.Columns[i].Name] = value
			}
			rows = append(rows, rowText(table, values))
		}
		before := len(rows)
		for _, r := range p.rows {
			if values, inserted := r.resolve(table, p.deletedUpTo(r.clustering)); inserted || (len(values) > 0 && !isView) {
				add(values, r.clustering)
			}
		}
		if len(rows) == before && len(statics) > 0 {
			add(map[string][]byte{}, nil)
		}
	}
	slices.Sort(rows)
	return rows
}

func rowText(table *Table, values map[string][]byte) (text string) {
	for _, c := range table.Columns {
		if value := values[c.Name]; value != nil {
			text += fmt.Sprintf("%s=%s ", c.Name, valueText(c.Type, value))
		}
	}
	return text
}

// valueText is the same for values that differ only in the order of a set or map, or in trailing nulls.
func valueText(t *cql.Type, value []byte) string {
	if value == nil {
		return "null"
	}
	if len(t.Elems) == 0 || t.Kind == cql.Vector {
		return fmt.Sprintf("0x%x", value)
	}
	c, count := cursor{data: value}, 1
	if t.Kind != cql.UDT && t.Kind != cql.Tuple {
		count = int(c.u32())
	}
	items := make([]string, count)
	for i := range items {
		for _, elem := range t.Elems {
			items[i] += valueText(elem, c.member()) + ";"
		}
	}
	if t.Kind != cql.List {
		slices.Sort(items)
	}
	return fmt.Sprint(items)
}

// selected turns the node's answer to SELECT JSON into the text of selectAll.
func selected(t *testing.T, table *Table, answer []map[string]json.RawMessage) (rows []string) {
	for _, row := range answer {
		values := map[string][]byte{}
		for name, text := range row {
			values[name] = fromJSON(t, table.Column(name).Type, text)
		}
		rows = append(rows, rowText(table, values))
	}
	slices.Sort(rows)
	return rows
}

func fromJSON(t *testing.T, typ *cql.Type, text []byte) []byte {
	switch {
	case string(text) == "null":
		return nil
	case string(text) == `""`:
		return []byte{}
	case strings.HasSuffix(typ.Name, "LexicalUUIDType"):
		typ = &cql.Type{Kind: cql.Blob}
		text = []byte(`"0x` + strings.NewReplacer("-", "", "0x", "").Replace(string(text[1:])))
	}
	value := must(codecjson.Parse(text))
	data, _, err := must(cql.NewEncoder(typ, cql.DefaultFormats()))([]byte{}, &value)
	if err != nil {
		t.Fatalf("%s as %s: %v", text, typ, err)
	}
	return data
}

func TestFoldedLogEqualsSelect(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		live, models := f.live(t), map[TableID]model{}
		all := f.learnt(t) // for the dropped table that shares an entry with a live one
		maps.Copy(all.tables, live.tables)
		for id := range all.tables {
			models[id] = model{}
		}
		d := NewDecoder(all.lookup)
		for _, entry := range f.entries {
			for _, truncation := range must(d.Truncations(entry)) {
				clear(models[truncation.Table])
			}
			for _, u := range must(d.Decode(entry)) {
				models[u.Table.ID].apply(u)
			}
		}
		for _, row := range f.schema.Tables {
			table := live.tables[row.ID]
			got, want := models[row.ID].selectAll(table, row.View), selected(t, table, f.rows[row.Name])
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s: the log gives\n%s\nbut SELECT gave\n%s", table, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
	})
}
