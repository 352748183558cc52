package pipeline

import (
	"context"
	"time"

	"cqlflow/functions"
	"cqlflow/functions/sink"
)

// deadLetterPoll is how long a reader of dead letters waits before asking whether it has them all.
const deadLetterPoll = 100 * time.Millisecond

// EachDeadLetter visits the dead letters that await a replay, and leaves them waiting.
func (p *Pipeline) EachDeadLetter(ctx context.Context, client Client, visit func(*functions.Record) error) error {
	consumer, err := client.OpenDeadLetters(ctx, true)
	if err != nil {
		return err
	}
	defer p.closeConsumer(ctx, consumer)
	consumer = sink.RestoreDeadLetters(consumer)
	for ctx.Err() == nil {
		wait, cancel := context.WithTimeout(ctx, deadLetterPoll)
		records, err := consumer.Receive(wait)
		timedOut := wait.Err() != nil
		cancel()
		if err != nil && !timedOut {
			return err
		}
		if err != nil && consumer.CaughtUp(ctx) {
			return nil
		}
		for i := range records {
			if err := visit(&records[i]); err != nil {
				return err
			}
		}
		if len(records) > 0 { // a consumer stops delivering while too much is unacknowledged
			last := records[len(records)-1]
			consumer.Ack(last.Assignment, last.Receipt)
		}
	}
	return ctx.Err()
}

// Replay writes the waiting dead letters through today's mapping. Those that still fail go to the end
// of the dead-letter topic, for the next replay.
func (p *Pipeline) Replay(ctx context.Context, client Client) error {
	return p.Run(ctx, replayBroker{client}, deadLetterPoll)
}

type replayBroker struct{ Client }

func (b replayBroker) Subscribe(ctx context.Context) (functions.Consumer, error) {
	consumer, err := b.OpenDeadLetters(ctx, false)
	return sink.RestoreDeadLetters(consumer), err
}
