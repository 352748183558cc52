package pulsar

import (
	"context"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/runtime/pulsar/delivery"
)

const maxAckIDs = 1000 // in one command

// A session is one library consumer of one partition, which never reconnects. It is its own delivery.Link.
type session struct {
	*delivery.Session
	*intake
	consumer pulsar.Consumer
	link     *link
	close    func() // the consumer
	ordered  bool

	quiet      quietSpell
	onAssigned func()
}

func (s *session) Cursor(ctx context.Context) (delivery.Cursor, error) { return s.link.cursor(ctx) }

func (s *session) Permit(messages int) error { return s.link.flow(messages) }

func (s *session) Opening(delivery.Cursor) {
	s.quiet = quietSpell{}
	s.onAssigned()
}

// Probe leaves what the broker said in s.quiet.
func (s *session) Probe(ctx context.Context) error {
	arrivals := s.partition.Arrivals()
	stats, err := s.link.stats(ctx)
	if err == nil && s.quiet.observe(arrivals, stats) > time.Second && !stats.blocked {
		s.partition.Recount(stats.permits, arrivals)
	}
	return err
}

func (s *session) Acknowledge(acks []delivery.Ack) error {
	for len(acks) > 0 {
		n, err := s.sendFirstAcks(acks)
		if err != nil {
			return err
		}
		acks = acks[n:]
	}
	return nil
}

// sendFirstAcks sends one command, and returns how many acknowledgements it held.
func (s *session) sendFirstAcks(acks []delivery.Ack) (int, error) {
	if id, chunked := acks[0].Chunks.(pulsar.MessageID); chunked {
		return 1, s.consumer.AckIDList([]pulsar.MessageID{id}) // only the library knows each chunk's entry
	}
	n := 1
	for !acks[0].Cumulative && n < min(len(acks), maxAckIDs) && !acks[n].Cumulative && acks[n].Chunks == nil {
		n++
	}
	return n, s.link.acknowledge(acks[:n])
}

// finish sends the last acknowledgements, and waits until the broker has had them.
func (s *session) finish(ctx context.Context) error {
	if !s.partition.Needs().Acks {
		return nil
	}
	if err := s.Finish(ctx); err != nil {
		return err
	}
	return s.Ask(ctx, s.Probe)
}
