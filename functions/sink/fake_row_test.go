package sink

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"cqlflow/codec/cql"
)

// A storedRow is a row as Cassandra's storage has it. Its one list, of ints, is the column l.
type storedRow struct {
	deletedAt int64
	cells     map[string]storedCell
	// Setting a list deletes it at the microsecond before, and adds each item as a new cell.
	listClearedAt int64
	list          []storedCell

	// What it has been sent, whether or not that won.
	numbers     map[int32]bool // values of the column n
	deleteTimes map[int64]bool
}

type storedCell struct {
	time int64
	data []byte // nil is a tombstone
}

func newStoredRow() *storedRow {
	return &storedRow{cells: map[string]storedCell{}, numbers: map[int32]bool{}, deleteTimes: map[int64]bool{}}
}

// beats is last write wins. On a tie a tombstone wins, and then the greater value.
func (c storedCell) beats(old storedCell) bool {
	if c.time != old.time {
		return c.time > old.time
	}
	return c.data == nil || old.data != nil && bytes.Compare(c.data, old.data) > 0
}

func (r *storedRow) apply(s *sentStatement) {
	switch {
	case s.Delete:
		r.deletedAt, r.deleteTimes[s.time] = max(r.deletedAt, s.time), true
	case s.isGuard():
		r.list = slices.DeleteFunc(r.list, func(c storedCell) bool {
			return c.time <= s.time && slices.ContainsFunc(listItems(s.cells["l"]), func(item []byte) bool { return bytes.Equal(item, c.data) })
		})
	case s.Conditional && len(r.cells) > 0:
	default:
		for name, data := range s.cells {
			r.set(s, name, data)
		}
	}
}

func (r *storedRow) set(s *sentStatement, name string, data []byte) {
	if name == "n" && len(data) == 4 {
		r.numbers[int32(binary.BigEndian.Uint32(data))] = true
	}
	switch cell := (storedCell{s.time, data}); {
	case s.Counter:
		sum := binary.BigEndian.Uint64(data)
		if old := r.cells[name].data; old != nil {
			sum += binary.BigEndian.Uint64(old)
		}
		r.cells[name] = storedCell{s.time, binary.BigEndian.AppendUint64(nil, sum)}
	case name == "l":
		if !strings.Contains(s.CQL, "l = l +") {
			r.listClearedAt = max(r.listClearedAt, s.time-1)
		}
		for _, item := range listItems(data) {
			r.list = append(r.list, storedCell{s.time, item})
		}
	case cell.beats(r.cells[name]):
		r.cells[name] = cell
	}
}

func listItems(list []byte) (items [][]byte) {
	for at := 4; at < len(list); at += 8 {
		items = append(items, list[at+4:at+8])
	}
	return items
}

func (r *storedRow) liveList() []byte {
	var items []byte
	for _, item := range r.list {
		if item.time > max(r.deletedAt, r.listClearedAt) {
			items = append(append(items, 0, 0, 0, 4), item.data...)
		}
	}
	if items == nil {
		return nil
	}
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(items)/8)), items...)
}

func (r *storedRow) format(table *cql.Table) string {
	var parts []string
	for _, column := range table.Columns {
		var data []byte
		if cell := r.cells[column.Name]; column.Name == "l" {
			data = r.liveList()
		} else if cell.time > r.deletedAt {
			data = cell.data
		}
		if data == nil {
			continue
		}
		literal, err := cql.AppendLiteral(nil, column.Type, data)
		if err != nil {
			literal = []byte(err.Error())
		}
		parts = append(parts, column.Name+"="+string(literal))
	}
	return strings.Join(parts, " ")
}
