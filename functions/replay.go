package functions

import "context"

// A Replay reads topics from the oldest message that the broker still has, and leaves no trace there:
// no group, no subscription and no new topic. It holds nothing open between calls. It is not safe for
// concurrent use.
type Replay interface {
	// Advance visits the committed records that earlier calls did not, at least up to the end that each
	// partition has now, in the broker's order for each partition. A topic that does not exist has none.
	// It waits out outages. If visit fails, Advance returns that error and the replay is of no more use.
	Advance(ctx context.Context, visit func(*Record) error) error

	// Topics names those that Advance has found, empty ones too, as Record.Topic does.
	Topics() []string

	// Losses says which of the topics that Advance has looked for may once have held more than it visited.
	Losses(ctx context.Context) ([]Loss, error)
}

// A Loss is history that a topic lacks, or may lack.
type Loss struct {
	Topic  string // as Record.Topic
	Kind   LossKind
	Reason string // a sentence that names the topic
}

// LossKind says what a topic lacks.
type LossKind uint8

// The kinds of loss.
const (
	Suspected LossKind = iota // the broker cannot tell whether anything is gone
	Compacted                 // any message but the last of each key may be gone
	Trimmed                   // the oldest messages are gone
)
