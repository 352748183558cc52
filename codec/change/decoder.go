package change

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
)

// The headers that say what a message is.
const (
	OpHeader        = "op"
	TableHeader     = "table"
	VersionHeader   = "rowVersion"
	RangeHeader     = "range"
	TruncatedHeader = "truncated"
)

// ErrNotChange is wrapped by the error for a value that is well formed, but is something else.
var ErrNotChange = errors.New("the value is not a change event")

// A Decoder turns messages back into events of one table, whose columns it finds by name. It undoes
// an Encoder, in either format. An event has no ID, shares nothing with its message, and lasts until
// the decoder's next call: see Event.Clone. A Decoder is not safe for concurrent use.
type Decoder struct {
	// IgnoresUnknown passes over the values of columns that the table lacks, which are otherwise an error.
	IgnoresUnknown bool

	table      *cql.Table
	keySize    int
	clustering []cql.Column
	// These are beside the table's columns.
	encoders, removers []cql.Encoder
	byName, byAvroName map[string]int

	keys, values json.Readers

	event Event
	name  []byte
	data  []byte // which the event points into
}

// NewDecoder plans the decoding of messages about table, or about one that is defined like it.
func NewDecoder(table *cql.Table) *Decoder {
	key, whole := table.PrimaryKey(), codec.Selection{Whole: true, Members: true}
	d := &Decoder{
		table: table, keySize: len(key), clustering: key[len(table.PartitionKey()):],
		byName: map[string]int{}, byAvroName: map[string]int{},
		keys: json.Readers{Selection: whole}, values: json.Readers{Selection: whole},
	}
	for i, column := range table.Columns {
		var remover cql.Encoder
		if t := removedType(column.Type); t != nil {
			remover = cql.NewExactEncoder(t)
		}
		d.encoders, d.removers = append(d.encoders, cql.NewExactEncoder(column.Type)), append(d.removers, remover)
		d.byName[column.Name], d.byAvroName[codec.AvroName(column.Name)] = i, i
	}
	return d
}

// ParseOp is the reverse of Op.String.
func ParseOp(name []byte) (op Op, ok bool) {
	i := slices.IndexFunc(opNames[:], func(known string) bool { return known == string(name) })
	return Op(i), i >= 0
}

// Published returns the keyspace.table that the last message named, in a change or as the key's
// __table, or nothing. It is set even when the message is of another table and so gave an error.
func (d *Decoder) Published() []byte { return d.name }

// Change decodes a `change` value. It returns nil for the null value that follows a delete.
func (d *Decoder) Change(value codec.Payload) (*Event, error) {
	e := d.begin()
	v, err := read(&d.values, value, "value")
	if v == nil {
		return nil, err
	}
	if err := d.readHead(v); err != nil {
		return nil, err
	}
	if err := d.readKey(v.Member("key")); err != nil {
		return nil, err
	}
	switch {
	case e.Op == DeleteRange:
		err = d.readRange(v.Member("range"))
	case !e.Op.Deletes():
		err = d.readMembers(v)
	}
	if err == nil {
		err = d.checkKey()
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Row decodes a `row` message, given the values of its op and range headers. The event has no Time.
// With a value, it is a Snapshot that sets each column of the value, null ones too; if the key is that
// of the static columns, only those. Without one it is a DeleteRange or a DeletePartition if op says so,
// and else a Delete: of the row or, if its clustering values are null, of the static columns.
func (d *Decoder) Row(key, value codec.Payload, op, bounds []byte) (*Event, error) {
	e := d.begin()
	k, err := read(&d.keys, key, "key")
	if err == nil {
		err = d.readKey(k)
	}
	if err != nil {
		return nil, err
	}
	v, err := read(&d.values, value, "value")
	switch named, _ := ParseOp(op); {
	case err != nil:
	case v != nil:
		e.Op = Snapshot
		err = d.readRow(v)
	case named == DeleteRange:
		e.Op = named
		var parsed codec.Value
		if parsed, err = ParseRange(bounds); err == nil {
			err = d.readRange(&parsed)
		}
	case named == DeletePartition:
		e.Op = named
	default:
		e.Op = Delete
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (d *Decoder) begin() *Event {
	if d.data == nil || cap(d.data) > keptBytes {
		d.data = []byte{}
	}
	e := &d.event
	d.data, d.name = d.data[:0], d.name[:0]
	*e = Event{
		Table: d.table, Key: append(e.Key[:0], make([][]byte, d.keySize)...), Set: e.Set[:0], Add: e.Add[:0], Remove: e.Remove[:0],
		Start: Bound{Values: e.Start.Values[:0]}, End: Bound{Values: e.End.Values[:0]},
	}
	return e
}

// read returns nil for a null payload.
func read(readers *json.Readers, p codec.Payload, side string) (*codec.Value, error) {
	decoded, err := readers.Read(p)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the %s: %w", side, err)
	case decoded.Null:
		return nil, nil
	}
	return &decoded.Whole, nil
}

func isNull(v *codec.Value) bool { return v == nil || v.Kind == codec.Null }

// readHead reads the members that say what was done, and when.
func (d *Decoder) readHead(v *codec.Value) (err error) {
	e, op, key := &d.event, v.Member("op"), v.Member("key")
	if isNull(op) || op.Kind != codec.String || isNull(key) || key.Kind != codec.Object {
		return fmt.Errorf("%w, which has the members op, ts and key", ErrNotChange)
	}
	if name := v.Member("table"); name != nil {
		d.name = append(d.name, name.Bytes...)
	}
	var known bool
	if e.Op, known = ParseOp(op.Bytes); !known {
		return fmt.Errorf("%w: its op is %.40q", ErrNotChange, op.Bytes)
	}
	if isNull(v.Member("ts")) && e.Op != Snapshot {
		return fmt.Errorf("%w: it has no ts", ErrNotChange)
	}
	if e.Time, err = wholeMember(v, "ts", math.MinInt64+1, math.MaxInt64); err != nil {
		return err
	}
	ttl, err := wholeMember(v, "ttl", 0, math.MaxInt32)
	if err != nil {
		return err
	}
	e.TTL = int32(ttl)
	e.ExpiresAt, err = wholeMember(v, "expiresAt", 0, math.MaxInt64)
	return err
}

// wholeMember returns 0 for a member that is null or absent.
func wholeMember(object *codec.Value, name string, least, most int64) (n int64, err error) {
	v := object.Member(name)
	if isNull(v) {
		return 0, nil
	}
	if n = v.Int; v.Kind == codec.Number {
		n, err = strconv.ParseInt(string(v.Bytes), 10, 64)
	}
	if err != nil || v.Kind != codec.Int && v.Kind != codec.Number || n < least || n > most {
		return 0, fmt.Errorf("the event's %s is not a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// find returns the column that a member of an object is for, or -1.
func (d *Decoder) find(object, member *codec.Value) int {
	if !object.Untyped {
		if i, ok := d.byAvroName[string(member.Name)]; ok {
			return i
		}
	}
	if i, ok := d.byName[string(member.Name)]; ok {
		return i
	}
	return -1
}

// encode returns nil for null.
func (d *Decoder) encode(encoder cql.Encoder, column int, v *codec.Value) ([]byte, error) {
	out, null, err := encoder(d.data, v)
	if err != nil {
		return nil, inColumn(&d.table.Columns[column], err)
	}
	if null {
		return nil, nil
	}
	start := len(d.data)
	d.data = out
	return slices.Clip(out[start:]), nil
}

func (d *Decoder) readKey(key *codec.Value) (err error) {
	if key == nil || key.Kind != codec.Object {
		return errors.New("the key is not an object of the primary key's columns")
	}
	if name := key.Member(TableField.Name); name != nil && d.table.Column(TableField.Name) == nil {
		d.name = append(d.name[:0], name.Bytes...)
	}
	e := &d.event
	for i := range key.Items {
		member := &key.Items[i]
		column := d.find(key, member)
		switch {
		case column < 0 && string(member.Name) == TableField.Name:
			continue
		case column < 0 && !key.Untyped && i < d.keySize && d.namesNone(key, i):
			column = i // Avro keeps a key column's first name after RENAME
		case column < 0 || column >= d.keySize:
			return fmt.Errorf("the key has %.80q, which is not in the primary key of %s", member.Name, d.table)
		}
		if e.Key[column], err = d.encode(d.encoders[column], column, member); err != nil {
			return err
		}
	}
	partition := e.Key[:d.keySize-len(d.clustering)]
	if i := slices.IndexFunc(partition, isNil); i >= 0 {
		return fmt.Errorf("the key has no value for %s, which is in the partition key of %s", cql.QuoteName(d.table.Columns[i].Name), d.table)
	}
	if e.PartitionKey = partition[0]; len(partition) > 1 {
		start := len(d.data)
		for _, part := range partition {
			d.data = append(append(binary.BigEndian.AppendUint16(d.data, uint16(len(part))), part...), 0)
		}
		e.PartitionKey = slices.Clip(d.data[start:])
	}
	return nil
}

func (d *Decoder) namesNone(key *codec.Value, column int) bool {
	return !slices.ContainsFunc(key.Items, func(member codec.Value) bool { return d.find(key, &member) == column })
}

func isNil(data []byte) bool { return data == nil }

// checkKey refuses a change whose key is not as long as what it does needs.
func (d *Decoder) checkKey() error {
	e := &d.event
	clustering := e.Key[d.keySize-len(d.clustering):]
	missing, given := slices.IndexFunc(clustering, isNil), slices.IndexFunc(clustering, func(v []byte) bool { return v != nil })
	switch {
	case e.Op == DeleteRange || e.Op == DeletePartition:
		if given >= 0 {
			return fmt.Errorf("a %s has a value for %s, which is not in the partition key of %s", e.Op, cql.QuoteName(d.clustering[given].Name), d.table)
		}
	case missing >= 0 && (given >= 0 || e.Op == Delete || d.touchesRow()):
		return fmt.Errorf("the key has no value for %s, which is in the primary key of %s", cql.QuoteName(d.clustering[missing].Name), d.table)
	}
	return nil
}

func (d *Decoder) touchesRow() bool {
	for _, cells := range d.event.members() {
		if slices.ContainsFunc(cells, func(c Cell) bool { return d.table.Columns[c.Column].Role != cql.Static }) {
			return true
		}
	}
	return false
}
