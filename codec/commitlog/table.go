package commitlog

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec/cql"
)

// A TableID is the id column of system_schema.tables or system_schema.views.
type TableID [16]byte

// String spells the id as a UUID.
func (id TableID) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// MarshalText spells the id as a UUID.
func (id TableID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads a UUID.
func (id *TableID) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(strings.ReplaceAll(string(text), "-", ""))
	if err != nil || len(raw) != len(id) {
		return fmt.Errorf("table id %.60q is not a UUID", text)
	}
	*id = TableID(raw)
	return nil
}

// A DroppedColumn is a column that older entries may still name.
type DroppedColumn struct {
	cql.Column
	// Timestamp is when it was dropped, in microseconds. If the name was added again, cells up to
	// this time belong to the old column.
	Timestamp int64
}

// A Table is a definition made ready for decoding. It is not changed once made.
type Table struct {
	*cql.Table
	ID TableID
	// FirstKeyNames has the names that the primary key's columns had before any RENAME. It is nil unless
	// the maker of the Table keeps a history.
	FirstKeyNames []string

	partitionKey, clustering []*column
	static, regular          map[string]*column
}

// A column holds what decoding needs to know of a cql.Column.
type column struct {
	cql.Column
	index     int // in Table.Columns, or gone
	width     int // of a whole value, or variable
	multiCell bool
	hasUDT    bool
	dropped   bool
	droppedAt int64
}

const (
	gone     = -1
	variable = -1
)

// NewTable prepares a table or view for decoding. A definition also decodes the entries from before
// any ALTER, provided that its dropped columns are given.
func NewTable(id TableID, definition *cql.Table, dropped []DroppedColumn) *Table {
	t := &Table{Table: definition, ID: id, static: map[string]*column{}, regular: map[string]*column{}}
	for i, c := range definition.Columns {
		switch c.Role {
		case cql.PartitionKey:
			t.partitionKey = append(t.partitionKey, newColumn(c, i))
		case cql.Clustering:
			t.clustering = append(t.clustering, newColumn(c, i))
		default:
			t.byName(c.Role)[c.Name] = newColumn(c, i)
		}
	}
	for _, d := range dropped {
		columns := t.byName(d.Role)
		if columns[d.Name] == nil {
			columns[d.Name] = newColumn(d.Column, gone)
		}
		columns[d.Name].dropped, columns[d.Name].droppedAt = true, d.Timestamp
	}
	return t
}

// DroppedNames returns the columns that were dropped and not added again, in no order.
func (t *Table) DroppedNames() (names []string) {
	for _, columns := range []map[string]*column{t.static, t.regular} {
		for name := range columns {
			if t.Column(name) == nil {
				names = append(names, name)
			}
		}
	}
	return names
}

func (t *Table) byName(role cql.Role) map[string]*column {
	if role == cql.Static {
		return t.static
	}
	return t.regular
}

func newColumn(c cql.Column, index int) *column {
	return &column{Column: c, index: index, width: width(c.Type), multiCell: c.Type.MultiCell(), hasUDT: hasUDT(c.Type)}
}

// keeps reports whether what was written at a timestamp has outlived any DROP of the column.
func (c *column) keeps(timestamp int64) bool {
	return !c.dropped || (c.index != gone && timestamp > c.droppedAt)
}

// width returns the size of a type that is logged without a length (AbstractType.valueLengthIfFixed).
func width(t *cql.Type) int {
	switch t.Kind {
	case cql.Vector:
		if element := width(t.Elems[0]); element != variable {
			return t.Dimension * element
		}
	case cql.Custom:
		switch strings.TrimPrefix(t.Name, "org.apache.cassandra.db.marshal.") {
		case "LexicalUUIDType":
			return 16
		case "EmptyType":
			return 0
		}
	default:
		if size := t.FixedSize(); size > 0 {
			return size
		}
	}
	return variable
}

func hasUDT(t *cql.Type) bool { return t.Kind == cql.UDT || slices.ContainsFunc(t.Elems, hasUDT) }

// outgrownUDT returns the UDT, if any, of which a frozen value holds more fields than are defined.
// Nothing else in an entry shows that ALTER TYPE has added one.
func outgrownUDT(t *cql.Type, value []byte) *cql.Type {
	if len(value) == 0 || !hasUDT(t) {
		return nil
	}
	c := cursor{data: value}
	isRecord := t.Kind == cql.UDT || t.Kind == cql.Tuple
	if !isRecord && t.Kind != cql.Vector {
		c.u32() // the count; the value's end says as much
	}
	for i := 0; c.left() > 0 && (!isRecord || i < len(t.Elems)); i++ {
		var part []byte
		if t.Kind == cql.Vector {
			part = c.vbytes()
		} else {
			part = c.member()
		}
		if udt := outgrownUDT(t.Elems[i%len(t.Elems)], part); udt != nil {
			return udt
		}
	}
	if t.Kind == cql.UDT && c.left() > 0 {
		return t
	}
	return nil
}
