package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/relay"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

const (
	// itemOverhead is about what a decoded record keeps alive, beside its bytes.
	itemOverhead = 512
	// maxItems is well above what can be held. A partition gets that far while one change waits and others flow.
	maxItems = 4 * maxHeldBytes / itemOverhead
)

// A partition is one assignment's memory. It is never carried into the next, since what it saw last may
// not have been published.
type partition struct {
	began         time.Time
	first         functions.Record
	changed       changed
	window        window
	announcements announcements
	items         []*item // not yet acknowledged, in the topic's order
}

// published reports whether the source has had any of the items.
func (p *partition) published() bool {
	return slices.ContainsFunc(p.items, func(it *item) bool { return it.serial != 0 })
}

// An item is a record on its way. One that only repeats what is known has neither entry nor serial.
type item struct {
	assignment *functions.Assignment
	receipt    int64
	published  int64 // in milliseconds

	entry  *source.Entry // nil once the source has it
	serial uint64

	writeTime int64
	arrival   uint64
	due       time.Time
	size      int
	released  bool // by the held
}

func (m *Merger) admit(ctx context.Context, r *functions.Record) error {
	p := m.partitions[r.Assignment]
	if p == nil {
		p = &partition{first: *r, announcements: announcements{}}
		m.partitions[r.Assignment] = p
		if err := m.rebuild(ctx, p, r); err != nil {
			return err
		}
	}
	it := &item{assignment: r.Assignment, receipt: r.Receipt, published: r.PublishTime, size: r.Size + itemOverhead}
	record, err := m.decoder.Decode(r.Value.Data)
	if err != nil {
		if err := m.unreadable(r, err); err != nil {
			return err
		}
	} else {
		if record.Kind == relay.Snapshot {
			if err := m.dateSnapshot(ctx, p, record); err != nil {
				return err
			}
		}
		p.window.advance(time.UnixMilli(r.PublishTime), m.Window)
		it.entry, it.writeTime = m.news(p, record)
	}
	if it.entry != nil {
		m.held.add(it, m.Reorder)
	} else if last := len(p.items) - 1; last >= 0 && p.items[last].entry == nil && p.items[last].serial == 0 {
		p.items[last].receipt = it.receipt // a run of repeats takes no memory
		return nil
	}
	if p.items = append(p.items, it); len(p.items) >= maxItems {
		p.thin()
	}
	return nil
}

// thin joins in pairs the items that wait only to be acknowledged.
func (p *partition) thin() {
	kept := p.items[:0]
	for i, it := range p.items {
		if i%2 == 0 || it.entry != nil || kept[len(kept)-1].entry != nil {
			kept = append(kept, it)
		} else {
			first := kept[len(kept)-1]
			first.receipt, first.serial = it.receipt, max(first.serial, it.serial)
		}
	}
	clear(p.items[len(kept):])
	p.items = kept
}

func (m *Merger) unreadable(r *functions.Record, reason error) error {
	err := fmt.Errorf("cannot read the record at %s of the events topic: %w", r.Position(), reason)
	switch {
	case errors.Is(reason, relay.ErrNewer):
		return functions.Final(err)
	case !m.SkipDamage:
		return functions.Final(fmt.Errorf("%w; give cdc.eventsTopic a topic that nothing else writes to, or set cdc.onDamage: skip", err))
	}
	m.Stats.Damaged.Add(1)
	m.Log.Error("passing over a record", "error", err)
	return nil
}

// news returns the part of a record that has not been seen, if any, and its write time.
func (m *Merger) news(p *partition, r *relay.Record) (*source.Entry, int64) {
	switch r.Kind {
	case relay.DDL:
		if !p.announcements.add(r) {
			return nil, 0
		}
		return &source.Entry{DDL: []source.DDL{{Op: r.Op, Table: r.Table.Table, Time: r.Time, CQL: r.CQL}}}, r.Time
	case relay.Snapshot: // only one reader sends it, and a second backfill is meant
	default:
		copies := len(r.Events)
		r.Events = slices.DeleteFunc(r.Events, func(e change.Event) bool { return !m.remember(p, e.ID) })
		if m.Stats.Duplicates.Add(int64(copies - len(r.Events))); len(r.Events) == 0 {
			return nil, 0
		}
	}
	return &source.Entry{Changes: []source.Change{{Table: r.Table, Events: r.Events, Scanned: r.Scanned}}}, r.Events[0].Time
}

// rebuild fills a new partition's memory from the records that earlier mergers have acknowledged.
func (m *Merger) rebuild(ctx context.Context, p *partition, first *functions.Record) error {
	var ids []change.ID
	since := time.UnixMilli(first.PublishTime).Add(-m.Window)
	err := m.Exchange.Earlier(ctx, first, since, func(value []byte, published time.Time) {
		p.window.advance(published, m.Window)
		p.changed.note(value)
		ids = relay.AppendIDs(ids[:0], value)
		for _, id := range ids {
			m.remember(p, id)
		}
		if relay.KindOf(value) == relay.DDL {
			if r, err := m.decoder.Decode(value); err == nil {
				p.announcements.add(r)
			}
		}
	})
	if err != nil {
		return fmt.Errorf("rebuilding the dedup window from the events topic: %w", err)
	}
	m.Log.Info("merging a partition of the events topic", "from", first.Position(), "remembered", p.window.size)
	p.began = time.Now()
	return nil
}

// acknowledge tells the broker how far each partition is done, and lets go of those that are over.
func (m *Merger) acknowledge() {
	now, committed := time.Now(), m.committed.Load()
	for a, p := range m.partitions {
		done := slices.IndexFunc(p.items, func(it *item) bool { return it.entry != nil || it.serial > committed })
		if done < 0 {
			done = len(p.items)
		}
		if done > 0 {
			m.Exchange.Ack(a, p.items[done-1].receipt)
			clear(p.items[:done])
			p.items = p.items[done:]
		}
		if m.open {
			continue
		}
		if a.Revoking() && len(p.items) == 0 {
			a.End()
		}
		if !a.Held(now) {
			delete(m.partitions, a)
		}
	}
	m.reportOldest()
}

func (m *Merger) reportOldest() {
	var oldest int64
	for _, p := range m.partitions {
		if len(p.items) > 0 && (oldest == 0 || p.items[0].published < oldest) {
			oldest = max(1, p.items[0].published)
		}
	}
	m.Stats.oldest.Store(oldest)
}

func (m *Merger) publishedBeyondAcknowledged() bool {
	for _, p := range m.partitions {
		if p.published() {
			return true
		}
	}
	return false
}
