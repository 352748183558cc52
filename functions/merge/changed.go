package merge

import (
	"context"
	"fmt"
	"hash/maphash"
	"time"

	"cqlflow/codec/relay"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

var changedSeed = maphash.MakeSeed()

// changed is the table partitions for which an earlier merger may have published a change. They share
// bits, which errs towards yes.
type changed struct {
	bits     [1 << 13]uint64
	complete bool // the records after the assignment's first are in it too
}

func (c *changed) bit(partitionKey []byte) (word *uint64, mask uint64) {
	hash := maphash.Bytes(changedSeed, partitionKey)
	return &c.bits[hash/64%uint64(len(c.bits))], 1 << (hash % 64)
}

func (c *changed) note(record []byte) {
	if key := relay.PartitionKey(record); key != nil {
		word, mask := c.bit(key)
		*word |= mask
	}
}

func (c *changed) has(partitionKey []byte) bool {
	word, mask := c.bit(partitionKey)
	return !c.complete || *word&mask != 0
}

// dateSnapshot puts the time of a row's scan on this merger's clock. The source knows only what it has
// published itself, so a row of which another merger may have published a newer form becomes stale.
func (m *Merger) dateSnapshot(ctx context.Context, p *partition, r *relay.Record) error {
	if r.Scanned = r.Scanned.Add(-functions.ClockSkew); r.Scanned.After(time.Now()) {
		r.Scanned = source.Stale
		return nil
	}
	if r.Scanned.After(p.began) {
		return nil
	}
	if ahead, can := m.Exchange.(functions.Lookahead); can && !p.changed.complete {
		if err := ahead.Later(ctx, &p.first, p.changed.note); err != nil {
			return fmt.Errorf("reading ahead in the events topic from %s: %w", p.first.Position(), err)
		}
		p.changed.complete = true
	}
	if p.changed.has(r.Events[0].PartitionKey) {
		r.Scanned = source.Stale
	}
	return nil
}
