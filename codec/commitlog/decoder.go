package commitlog

import (
	"math"

	"cqlflow/codec/cql"
)

// An entry holds one mutation (Mutation, UnfilteredRowIteratorSerializer). Below, uv is an unsigned
// vint and vbytes is a uv length and that many bytes.
//
//	mutation   uv count | that many updates, which share a keyspace and a partition key
//	update     16 bytes   table id
//	           vbytes     partition key
//	           u8         flags; the update ends here if updateEmpty
//	           uv uv uv   bases of timestamps, local times and TTLs; later ones are uv offsets from these
//	           names      of static columns      if updateHasStatic
//	           names      of regular columns
//	           deletion   of the partition       if updateDeleted
//	           row        the static one         if updateHasStatic
//	           uv         estimate of rows       if updateHasEstimate
//	           rows and range markers, then the byte itemEnd
//	names      uv count | a vbytes each
//	deletion   timestamp | local time
//
// Nothing inside has a size or a type, so each update can only be passed by decoding it.
const (
	updateEmpty       = 0x01
	updateDeleted     = 0x04
	updateHasStatic   = 0x08
	updateHasEstimate = 0x10
	updateFlags       = updateEmpty | updateDeleted | updateHasStatic | updateHasEstimate

	// epoch is what the bases count from, in seconds since 1970 (EncodingStats).
	epoch = 1442880000
)

// Peek returns how many updates an entry holds and the table of the first, or zeros if it is
// malformed. All of them are in that table's keyspace.
func Peek(entry []byte) (count int, first TableID) {
	c := cursor{data: entry}
	count, first = c.count(), c.tableID()
	if c.short || count == 0 {
		return 0, TableID{}
	}
	return count, first
}

// A Decoder decodes entries. It is not for concurrent use.
type Decoder struct {
	lookup func(TableID) *Table

	in  cursor
	err error

	// These describe the update being read.
	table                            *Table
	baseTimestamp, baseTime, baseTTL uint64
	static, regular                  []*column

	present []*column // the columns of the row being read, if it lacks some
	storage
}

// storage backs all the slices of a result. When one of these grows, those cut from it earlier keep
// the old array, which is not written again.
type storage struct {
	updates []Update
	rows    []Row
	ranges  []Range
	cells   []Cell
	cleared []ColumnDeletion
	values  [][]byte
}

// reset empties the storage, and frees what an unusually large entry made it take.
func (s *storage) reset(entrySize int) {
	const ordinary = 1 << 14
	if max(cap(s.rows), cap(s.ranges), cap(s.cells), cap(s.cleared), cap(s.values)) > max(ordinary, entrySize) {
		*s = storage{}
	}
	s.updates, s.rows, s.ranges = s.updates[:0], s.rows[:0], s.ranges[:0]
	s.cells, s.cleared, s.values = s.cells[:0], s.cleared[:0], s.values[:0]
}

// since returns what has been appended to s from start on.
func since[T any](s []T, start int) []T { return s[start:len(s):len(s)] }

// NewDecoder returns a Decoder that finds tables with lookup, which returns nil for an unknown id.
func NewDecoder(lookup func(TableID) *Table) *Decoder { return &Decoder{lookup: lookup} }

// Decode returns an entry's updates. They point into entry and into the Decoder, and last until its
// next call. Cells of dropped columns are left out, as are rows with nothing else in them, so an
// update may be empty.
//
// The error is an *UnknownTableError, *UnknownColumnError, *UnknownFieldError, *LeftoverError or
// *MalformedError. Newer definitions may cure any of them. With an *UnknownTableError come the
// updates before the unknown one, which are good even if that table is gone for ever.
func (d *Decoder) Decode(entry []byte) ([]Update, error) { return d.decode(entry, d.lookup) }

func (d *Decoder) decode(entry []byte, lookup func(TableID) *Table) ([]Update, error) {
	d.in, d.err, d.table = cursor{data: entry}, nil, nil
	d.reset(len(entry))
	count := d.in.count()
	if count == 0 {
		d.malformed("the mutation has no updates")
	}
	for i := 0; i < count && d.ok(); i++ {
		id := d.in.tableID()
		if !d.ok() {
			break
		}
		if d.table = lookup(id); d.table == nil {
			return d.updates, &UnknownTableError{ID: id, Hidden: count - i - 1}
		}
		d.updates = append(d.updates, Update{Table: d.table})
		d.readUpdate(&d.updates[i])
	}
	switch {
	case d.err != nil:
		return nil, d.err
	case d.in.short:
		return nil, &MalformedError{d.table, len(entry), "the entry ends too soon"}
	case d.in.left() > 0:
		return nil, &LeftoverError{d.in.left()}
	}
	return d.updates, nil
}

func (d *Decoder) ok() bool { return !d.in.short }

// fail stops decoding. Only the first fault counts, as what follows it is made of zeros.
func (d *Decoder) fail(err error) {
	if d.ok() {
		d.err = err
		d.in.exhaust()
	}
}

func (d *Decoder) malformed(reason string) { d.fail(&MalformedError{d.table, d.in.at, reason}) }

func (d *Decoder) readUpdate(u *Update) {
	u.Key = d.in.vbytes()
	u.KeyValues = d.splitKey(u.Key)
	flags := d.in.u8()
	if flags&^updateFlags != 0 {
		d.malformed("an update has unknown flags")
	}
	if flags&updateEmpty != 0 {
		return
	}
	d.baseTimestamp, d.baseTime, d.baseTTL = d.in.uv()+epoch*1e6, d.in.uv()+epoch, d.in.uv()
	if flags&updateHasStatic != 0 {
		d.static = d.readNames(d.static[:0], d.table.static)
	}
	d.regular = d.readNames(d.regular[:0], d.table.regular)
	if flags&updateDeleted != 0 {
		u.Deletion = d.readDeletion()
	}
	if flags&updateHasStatic != 0 {
		u.Static = d.readRow(d.in.u8(), true)
	}
	if flags&updateHasEstimate != 0 {
		d.in.uv()
	}
	d.readItems(u)
}

// splitKey cuts up a partition key. One of several columns is, for each: u16 length | value | 0x00.
func (d *Decoder) splitKey(key []byte) [][]byte {
	start, columns := len(d.values), d.table.partitionKey
	if len(columns) == 1 {
		d.appendValue(columns[0], key)
		return since(d.values, start)
	}
	c, terminators := cursor{data: key}, byte(0)
	for _, col := range columns {
		d.appendValue(col, c.take(uint64(c.u16())))
		terminators |= c.u8()
	}
	if c.short || c.left() > 0 || terminators != 0 {
		d.malformed("the partition key has other columns")
	}
	return since(d.values, start)
}

func (d *Decoder) appendValue(col *column, value []byte) {
	d.checkFields(col, col.Type, value)
	d.values = append(d.values, value)
}

// checkFields fails if value, which is all or part of a column, has outgrown a UDT.
func (d *Decoder) checkFields(col *column, t *cql.Type, value []byte) {
	if !col.hasUDT {
		return
	}
	if udt := outgrownUDT(t, value); udt != nil {
		d.fail(&UnknownFieldError{d.table, col.Name, udt})
	}
}

func (d *Decoder) readNames(dst []*column, known map[string]*column) []*column {
	for range d.in.count() {
		name := d.in.vbytes()
		col := known[string(name)]
		if col == nil {
			d.fail(&UnknownColumnError{d.table, string(name)})
			break
		}
		dst = append(dst, col)
	}
	return dst
}

// Offsets from the bases can be negative, so these sums wrap on purpose.
func (d *Decoder) readTimestamp() int64  { return int64(d.baseTimestamp + d.in.uv()) }
func (d *Decoder) readLocalTime() uint32 { return uint32(d.baseTime + d.in.uv()) }
func (d *Decoder) readTTL() int32        { return int32(d.baseTTL + d.in.uv()) }

func (d *Decoder) readDeletion() Deletion {
	timestamp, localTime := d.readTimestamp(), d.readLocalTime()
	if timestamp == math.MinInt64 {
		return Deletion{}
	}
	return Deletion{Timestamp: timestamp, LocalTime: localTime, Deleted: true}
}
