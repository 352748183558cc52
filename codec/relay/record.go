// Package relay encodes what readers send to mergers: the records of the events topic, and heartbeats.
// docs/source-cluster.md has the format.
//
// A record carries its table's definition, so a merger needs no history of the schema.
package relay

import (
	"errors"
	"fmt"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
)

// version is the first byte of every record.
const version = 1

// A Kind is the second byte of a record.
type Kind byte

// The kinds of record.
const (
	Changes Kind = iota + 1
	Snapshot
	DDL
	heartbeat
)

// A Record is some events of one partition, one backfilled row, or one change of schema.
type Record struct {
	Kind  Kind
	Table *commitlog.Table

	Events  []change.Event
	Scanned time.Time // of a Snapshot

	// The rest is of a DDL. Reader tells apart the nodes that each log a truncation at a time of their own.
	Op, CQL, Reader string
	Time            int64
}

// ErrNewer is a record that a later version of cqlflow wrote.
var ErrNewer = errors.New("it was written by a newer cqlflow; upgrade the mergers before the readers")

var errNotOurs = errors.New("it is not a reader's record, or is damaged")

// An Encoder encodes records. The zero value is ready to use. It is not safe for concurrent use.
type Encoder struct{ definitions map[*commitlog.Table][]byte }

// Append appends a record.
func (e *Encoder) Append(dst []byte, r *Record) []byte {
	w := append(writer(dst), version, byte(r.Kind))
	if r.Kind == DDL {
		return w.value(e.definition(r.Table)).text(r.Op).text(r.CQL).text(r.Reader).signed(r.Time)
	}
	w = w.count(len(r.Events))
	for i := range r.Events {
		w = append(w, r.Events[i].ID[:]...)
	}
	w = w.value(e.definition(r.Table)).value(r.Events[0].PartitionKey)
	if r.Kind == Snapshot {
		w = w.signed(r.Scanned.UnixMicro())
	}
	for i := range r.Events {
		w = w.event(&r.Events[i])
	}
	return w
}

func (e *Encoder) definition(t *commitlog.Table) []byte {
	if e.definitions[t] == nil {
		if e.definitions == nil || len(e.definitions) >= keptDefinitions {
			e.definitions = map[*commitlog.Table][]byte{}
		}
		e.definitions[t] = writer(nil).table(t)
	}
	return e.definitions[t]
}

func open(data []byte) (Kind, *reader, error) {
	switch {
	case len(data) < 2 || data[0] == 0 || data[0] >= '\t': // text is no version of ours
		return 0, nil, errNotOurs
	case data[0] > version:
		return 0, nil, ErrNewer
	}
	return Kind(data[1]), &reader{data: data[2:]}, nil
}

// KindOf returns a record's kind, or 0 if it cannot be read.
func KindOf(data []byte) Kind {
	kind, _, _ := open(data)
	return kind
}

// AppendIDs appends the ids in a record of Changes, without decoding the rest. Any other has none.
func AppendIDs(dst []change.ID, data []byte) []change.ID {
	if kind, r, err := open(data); err == nil && kind == Changes {
		for range r.count(len(change.ID{})) {
			dst = append(dst, r.id())
		}
	}
	return dst
}

// PartitionKey returns that of a record of Changes, without decoding the rest, and nil for any other.
func PartitionKey(data []byte) []byte {
	kind, r, err := open(data)
	if err != nil || kind != Changes {
		return nil
	}
	r.take(len(change.ID{}) * r.count(len(change.ID{})))
	r.value() // the table
	return r.value()
}

// A Decoder decodes records. The zero value is ready to use. It is not safe for concurrent use.
type Decoder struct{ tables map[string]*commitlog.Table }

// Decode returns a record that points into data. Equal definitions give the same table.
func (d *Decoder) Decode(data []byte) (*Record, error) {
	kind, r, err := open(data)
	if err != nil {
		return nil, err
	}
	record := &Record{Kind: kind}
	switch kind {
	case DDL:
		record.Table = d.table(r)
		record.Op, record.CQL, record.Reader, record.Time = r.text(), r.text(), r.text(), r.signed()
	case Changes, Snapshot:
		d.events(r, record)
	default:
		return nil, fmt.Errorf("%w: its kind is %d", errNotOurs, kind)
	}
	if r.bad || len(r.data) > 0 {
		return nil, errNotOurs
	}
	return record, nil
}

func (d *Decoder) events(r *reader, record *Record) {
	record.Events = make([]change.Event, r.count(len(change.ID{})))
	for i := range record.Events {
		record.Events[i].ID = r.id()
	}
	record.Table = d.table(r)
	partitionKey := r.value()
	if record.Kind == Snapshot {
		record.Scanned = time.UnixMicro(r.signed())
	}
	r.require(len(record.Events) > 0 && partitionKey != nil)
	for i := 0; i < len(record.Events) && !r.bad; i++ {
		e := &record.Events[i]
		e.Table, e.PartitionKey = record.Table.Table, partitionKey
		r.event(e)
		r.require((e.Op == change.Snapshot) == (record.Kind == Snapshot))
	}
}

func (d *Decoder) table(r *reader) *commitlog.Table {
	definition := r.value()
	if known := d.tables[string(definition)]; known != nil {
		return known
	}
	inner := &reader{data: definition}
	t := inner.table()
	if r.require(t != nil); t != nil {
		if d.tables == nil || len(d.tables) >= keptDefinitions {
			d.tables = map[string]*commitlog.Table{}
		}
		d.tables[string(definition)] = t
	}
	return t
}

// A Heartbeat says that a reader is alive.
type Heartbeat struct {
	HostID string // of its node
	Host   string // the name of its machine
}

// Append appends the heartbeat's record.
func (h Heartbeat) Append(dst []byte) []byte {
	return append(writer(dst), version, byte(heartbeat)).text(h.HostID).text(h.Host)
}

// DecodeHeartbeat reports false for anything else.
func DecodeHeartbeat(data []byte) (h Heartbeat, ok bool) {
	const longest = 1 << 10
	kind, r, err := open(data)
	if err != nil || kind != heartbeat || len(data) > longest {
		return h, false
	}
	h = Heartbeat{HostID: r.text(), Host: r.text()}
	return h, !r.bad
}
