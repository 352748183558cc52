package change

import (
	"fmt"
	"slices"

	"cqlflow/codec/cql"
)

// Options says how a table is published.
type Options struct {
	Name   string // the published keyspace.table
	Avro   bool   // else JSON
	Change bool   // values are changes, for AppendChange; else rows, for AppendRow
	// Columns, unless empty, are the only non-key columns that values hold, and ExcludeColumns are
	// left out. Names that the table lacks are passed over, since it may gain or have lost them.
	Columns, ExcludeColumns []string
	KeyIncludesTable        bool
	// AvroKeyNames, unless empty, names the primary key's columns in Avro, where a renamed field is another field.
	AvroKeyNames []string
}

// TableField is the key field that KeyIncludesTable adds.
var TableField = cql.Column{Name: "__table", Type: textType, Role: cql.PartitionKey}

var textType = &cql.Type{Kind: cql.Text}

// An Encoder makes the messages of one version of a table. Its methods append, and return dst
// after an error. It is not safe for concurrent use.
type Encoder struct {
	table   *cql.Table
	options Options
	name    []byte // options.Name

	key, eventKey, row *Record
	kept               []int       // the non-key columns that values hold
	keeps              []bool      // beside the table's columns, as are the next two
	labels             [][]byte    // see Record
	removed            []*cql.Type // the type of what Remove holds, or nil where it holds nothing
	clustering         []cql.Column
	jsonTable          []byte
	avro               *avroValues // nil for JSON
	valueSchema        string

	values [][]byte // scratch space
}

// NewEncoder plans a table's messages.
func NewEncoder(table *cql.Table, o Options) (*Encoder, error) {
	if o.Change && table.HasCounter() {
		return nil, fmt.Errorf("%s has counters, whose changes the commit log does not give; use content: row", table)
	}
	key := table.PrimaryKey()
	c := &Encoder{
		table: table, options: o, name: []byte(o.Name), jsonTable: jsonString(o.Name),
		clustering: key[len(table.PartitionKey()):],
	}
	if o.Avro {
		c.avro = &avroValues{nanos: o.Change}
		key = slices.Clone(key)
		for i, name := range o.AvroKeyNames {
			key[i].Name = name
		}
	}
	kept := c.planColumns(len(key))
	var err error
	if c.eventKey, err = newRecord(o.Name, key, c.avro); err != nil {
		return nil, err
	}
	if c.key = c.eventKey; o.KeyIncludesTable {
		if c.key, err = newRecord(o.Name, append(key, TableField), c.avro); err != nil {
			return nil, fmt.Errorf("keyIncludesTable: %w", err)
		}
	}
	if c.row, err = newRecord(o.Name, kept, c.avro); err != nil {
		return nil, err
	}
	if c.valueSchema = c.row.schema; o.Avro && o.Change {
		c.valueSchema = changeSchema(o.Name, key, kept)
	}
	return c, nil
}

func (c *Encoder) planColumns(keySize int) (kept []cql.Column) {
	only, excluded := c.options.Columns, c.options.ExcludeColumns
	for i, column := range c.table.Columns {
		keep := i >= keySize && (len(only) == 0 || slices.Contains(only, column.Name)) && !slices.Contains(excluded, column.Name)
		if keep {
			c.kept, kept = append(c.kept, i), append(kept, column)
		}
		c.keeps = append(c.keeps, keep)
		c.labels = append(c.labels, jsonLabel(column.Name))
		c.removed = append(c.removed, removedType(column.Type))
	}
	return kept
}

// removedType returns the type of what Event.Remove holds for a column of type t, or nil.
func removedType(t *cql.Type) *cql.Type {
	switch {
	case !t.MultiCell() || t.Kind == cql.List:
		return nil
	case t.Kind == cql.UDT:
		return &cql.Type{Kind: cql.List, Elems: []*cql.Type{textType}}
	default:
		return &cql.Type{Kind: cql.List, Elems: t.Elems[:1]}
	}
}

// Schemas returns the Avro schemas of the key and the value, or "" for JSON.
func (c *Encoder) Schemas() (key, value string) { return c.key.schema, c.valueSchema }

// Keeps reports whether values hold the table's column with this index.
func (c *Encoder) Keeps(column int) bool { return c.keeps[column] }

// NeedsRead reports whether an event has Unread columns to Fill before AppendChange.
func (c *Encoder) NeedsRead(e *Event) bool { return slices.ContainsFunc(e.Unread, c.Keeps) }

func (c *Encoder) keepsAny(cells []Cell) bool {
	return slices.ContainsFunc(cells, func(cell Cell) bool { return c.keeps[cell.Column] })
}

// AppendKey appends a message's key. Key has a value for each column of the primary key.
func (c *Encoder) AppendKey(dst []byte, key [][]byte) ([]byte, error) {
	if c.options.KeyIncludesTable {
		c.values = append(append(c.values[:0], key...), c.name)
		key = c.values
	}
	return c.key.Append(dst, key)
}

// AppendRow appends a `row` value. Row has a value for each of the table's columns, of which only
// those that the Encoder Keeps are looked at.
func (c *Encoder) AppendRow(dst []byte, row [][]byte) ([]byte, error) {
	values, err := c.project(row)
	if err != nil {
		return dst, err
	}
	return c.row.Append(dst, values)
}

func (c *Encoder) project(row [][]byte) ([][]byte, error) {
	if len(row) != len(c.keeps) {
		return nil, fmt.Errorf("got %d values for the %d columns of %s", len(row), len(c.keeps), c.table)
	}
	c.values = c.values[:0]
	for _, column := range c.kept {
		c.values = append(c.values, row[column])
	}
	return c.values, nil
}

// AppendChange appends a `change` value.
func (c *Encoder) AppendChange(dst []byte, e *Event) (out []byte, err error) {
	switch {
	case e.Table != c.table:
		err = fmt.Errorf("the change is to another version of %s than its encoder", c.table)
	case c.NeedsRead(e):
		err = fmt.Errorf("the change to %s has a list that has not been read", c.table)
	case c.avro != nil:
		out, err = c.appendAvroChange(dst, e)
	default:
		out, err = c.appendJSONChange(dst, e)
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

// AppendRange appends the `range` header of a DeleteRange, which is JSON in either format.
func (c *Encoder) AppendRange(dst []byte, e *Event) ([]byte, error) {
	out, err := c.appendJSONBound(append(dst, `{"start":`...), e.Start)
	if err == nil {
		out, err = c.appendJSONBound(append(out, `,"end":`...), e.End)
	}
	if err != nil {
		return dst, err
	}
	return append(out, '}'), nil
}
