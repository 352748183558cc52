package source

import (
	"slices"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/relay"
	"cqlflow/functions"
)

// relayBytes is the size at which a partition's events are cut into another record.
const relayBytes = 256 << 10

// A Relay is where a reader sends its changes, for mergers to publish.
type Relay struct {
	Topic functions.TopicSpec
	// Reader identifies the node whose log is read.
	Reader string
}

// relayChange adds the records of a change to the parcel. It leaves out the events and the cells that
// no plan would publish, so that an excluded column reaches no topic. It alters the events.
func (s *source) relayChange(plans []*plan, c *Change) {
	record := relay.Record{Kind: relay.Changes, Table: c.Table, Scanned: c.Scanned}
	if c.isSnapshot() {
		record.Kind = relay.Snapshot
	}
	unwanted := func(cell change.Cell) bool {
		return !slices.ContainsFunc(plans, func(p *plan) bool { return p.encoder.Keeps(cell.Column) || p.mapped.Reads(cell.Column) })
	}
	events, size := s.relayed[:0], 0
	flush := func() {
		if record.Events = events; len(events) > 0 {
			s.addRecord(events[0].PartitionKey, &record)
			s.Stats.Relayed.Add(int64(len(events)))
		}
		clear(events)
		events, size = events[:0], 0
	}
	for i := range c.Events {
		e := &c.Events[i]
		if !slices.ContainsFunc(plans, func(p *plan) bool { return p.selects(e) }) {
			s.Stats.Filtered.Add(1)
			continue
		}
		e.Set, e.Add, e.Remove = slices.DeleteFunc(e.Set, unwanted), slices.DeleteFunc(e.Add, unwanted), slices.DeleteFunc(e.Remove, unwanted)
		const eventOverhead = 32
		cost := eventOverhead + e.Size()
		if size+cost > relayBytes && !c.isSnapshot() {
			flush()
		}
		events, size = append(events, *e), size+cost
	}
	flush()
	s.relayed = events
}

func (s *source) relayDDL(d *DDL) {
	s.addRecord([]byte(d.Table.String()), &relay.Record{
		Kind: relay.DDL, Table: commitlog.NewTable(commitlog.TableID{}, d.Table, nil), Op: d.Op, CQL: d.CQL, Time: d.Time, Reader: s.Relay.Reader,
	})
}

func (s *source) addRecord(partitionKey []byte, r *relay.Record) {
	out := s.parcel
	m := functions.Outgoing{Topic: s.events, PartitionKey: out.copy(partitionKey)}
	m.Value = out.take(s.records.Append(out.data, r))
	out.messages = append(out.messages, m)
}
