package delivery

import (
	"maps"
	"slices"
	"time"

	"cqlflow/functions"
)

// maxNackedBytes bounds the nacked messages that an inbox keeps.
const maxNackedBytes = 8 << 20

// A retry is a nacked message that waits for its next delivery.
type retry struct {
	message *Message
	at      time.Time
}

// Nack implements functions.Consumer. The message is kept here and stays unacknowledged at the
// broker. Asking the broker for it would rewind a Failover subscription, or bring back its whole batch.
func (in *Inbox) Nack(r *functions.Record) bool {
	m, ours := r.Original.(*Message)
	if in.options.RefuseNacks || !ours {
		return false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	p := in.assigned[r.Assignment]
	switch {
	case p == nil: // the broker will deliver it again anyway
		return true
	case in.options.DeadLetters:
		p.ledger.nack(m, forgotten)
		return true
	case in.nackedBytes >= maxNackedBytes:
		p.ledger.nack(m, forgotten)
		in.warnForgotten.Do(func() {
			in.options.Log.Warn("too many failed records to keep retrying: further ones stay unacknowledged, and are "+
				"tried again after a restart or reconnection. Set deadLetterTopic", "record", r.Position())
		})
	default:
		p.ledger.nack(m, waiting)
		p.retries = append(p.retries, retry{m.detached(), time.Now().Add(in.options.NackDelay)})
		in.nackedBytes += m.size() + messageOverhead
		functions.Signal(in.ready)
	}
	if m.BatchSize > 1 {
		in.warnSiblings.Do(func() {
			in.options.Log.Warn("a failed record shares a Pulsar batch with others. If it still fails when this process "+
				"stops, the broker may deliver the whole batch again. Counters would count it again, and records without a time of "+
				"their own would overwrite newer rows. To prevent that set deadLetterTopic, or "+
				"acknowledgmentAtBatchIndexLevelEnabled=true on the broker",
				"record", r.Position())
		})
	}
	return true
}

// takeRetries delivers the nacked messages that are due.
func (p *Partition) takeRetries(b *basket, now time.Time) {
	for p.retryDue(now) && !b.full() {
		m := p.popRetry()
		b.add(p, m, p.ledger.redeliver(m), true)
	}
}

func (p *Partition) retryDue(now time.Time) bool {
	return len(p.retries) > 0 && !now.Before(p.retries[0].at)
}

func (p *Partition) popRetry() *Message {
	m := p.retries[0].message
	p.retries[0].message = nil
	p.retries = p.retries[1:]
	p.inbox.nackedBytes -= m.size() + messageOverhead
	return m
}

// leaveHoles drops the retries of an assignment that is ending, and remembers for the next one
// which messages of their batches are done.
func (p *Partition) leaveHoles() {
	for len(p.retries) > 0 {
		p.popRetry()
	}
	for position, h := range p.ledger.holes {
		if h.settled && h.batchSize > 1 {
			p.earlier[position] = h
		}
	}
}

// withoutSiblings leaves out the messages that an earlier assignment wrote, and that have come back
// only because they share a batch with a nacked one. That holds until any other entry is delivered:
// it may be a repeat, and then everything after it must be written again too.
func (p *Partition) withoutSiblings(messages []Message) []Message {
	if len(p.earlier) == 0 || p.pastHoles {
		return messages
	}
	position := messages[0].Position
	h := p.earlier[position]
	if h == nil {
		p.pastHoles = true
		maps.DeleteFunc(p.earlier, func(at Position, _ *hole) bool { return position.Before(at) })
		return messages
	}
	done := func(m Message) bool { _, open := h.open[m.Index]; return !open }
	if kept := slices.DeleteFunc(slices.Clone(messages), done); len(kept) > 0 {
		return kept
	}
	return messages
}
