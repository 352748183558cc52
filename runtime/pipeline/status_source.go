package pipeline

import (
	"time"

	"cqlflow/runtime/ops"
)

// describeSource is describeSink for a source.
func (p *Pipeline) describeSource(s *ops.Pipeline) (lag time.Duration, stall string) {
	stats := &p.SourceStats
	s.Kind, s.Received, s.Records, s.Retries = "source", stats.Changes.Load(), stats.Published.Load(), stats.Retries.Load()
	s.DeadLettered, s.Unconfirmed = stats.DeadLettered.Load(), stats.Unconfirmed.Load()
	s.Failed = s.DeadLettered
	if stats.Waiting() {
		stall = waitingForCassandra
	}
	return lag, stall
}
