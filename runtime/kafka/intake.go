package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
)

// The most that one Receive returns, unless a single record is larger.
const (
	maxReceiveRecords = 1000
	maxReceiveBytes   = 4 << 20
)

var errClosed = errors.New("the Kafka consumer is closed")

// An intake carries records from a franz-go client to Receive. Polling and schema look-ups have a
// goroutine of their own, so that the end of one Receive's context interrupts neither.
type intake struct {
	*ledger
	client  *Client
	decoder *decoder
	batches chan []functions.Record
	// stalled says that an assignment ended while its partition was still being read.
	stalled chan struct{}

	// alive ends with the consumer, and its cause is what Receive then returns.
	alive context.Context
	stop  context.CancelCauseFunc
}

func (c *Client) newIntake(deadLetters bool) (*intake, error) {
	decoder, err := newDecoder(c.cfg, c.log, deadLetters)
	if err != nil {
		return nil, err
	}
	in := &intake{
		ledger: newLedger(), client: c, decoder: decoder,
		batches: make(chan []functions.Record), stalled: make(chan struct{}, 1),
	}
	in.alive, in.stop = context.WithCancelCause(context.Background())
	return in, nil
}

// Receive implements functions.Consumer.
func (in *intake) Receive(ctx context.Context) ([]functions.Record, error) {
	for {
		if err := cmp.Or(ctx.Err(), context.Cause(in.alive)); err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
		case <-in.alive.Done():
		case batch := <-in.batches:
			records, stalled := in.deliver(batch)
			if stalled {
				functions.Signal(in.stalled)
			}
			if len(records) > 0 {
				return records, nil
			}
		}
	}
}

// A fetcher is a franz-go client that consumes within a budget.
type fetcher struct {
	*kgo.Client
	budget *budget
}

func (c *Client) newFetcher(options ...kgo.Opt) (fetcher, error) {
	settings := c.cfg.Kafka
	budget := newBudget(settings)
	client, err := c.open(settings.Consumer, slices.Concat(options, budget.options(), []kgo.Opt{
		kgo.FetchIsolationLevel(c.isolation()),
		kgo.FetchMaxWait(max(settings.FetchMaxWait, 10*time.Millisecond)),
		kgo.Rack(settings.Rack),
		kgo.KeepControlRecords(), // so that commits can pass them
		kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), // a jump must end the assignment, and be logged
	})...)
	return fetcher{client, budget}, err
}

// pump feeds Receive until ctx ends or reading cannot go on under the present assignments.
func (in *intake) pump(ctx context.Context, from fetcher) error {
	for {
		fetches := from.PollRecords(ctx, maxReceiveRecords)
		records, err := in.admit(fetches)
		from.AllowRebalance()
		if err := cmp.Or(ctx.Err(), err, in.fetchError(fetches)); err != nil {
			return err
		}
		bytes := 0
		for i := range records {
			bytes += records[i].Size
			if err := in.decoder.decode(ctx, &records[i]); err != nil {
				return permanentError{err}
			}
		}
		from.budget.polled(from.Client, bytes)
		for len(records) > 0 {
			n := oneReceive(records)
			select {
			case in.batches <- records[:n:n]:
				records = records[n:]
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// oneReceive counts the leading records that fit in one Receive.
func oneReceive(records []functions.Record) int {
	bytes := 0
	for i := range records {
		if bytes += records[i].Size; bytes > maxReceiveBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

// fetchError returns an error of the poll that the client will not get over by itself.
func (in *intake) fetchError(fetches kgo.Fetches) error {
	var failure error
	fetches.EachError(func(topic string, _ int32, err error) {
		switch {
		case errors.Is(err, errOverBudget), errors.As(err, new(*kgo.ErrGroupSession)):
		case errors.Is(err, context.Canceled):
		case isNetworkFault(err):
			in.client.sparse.warn("cannot fetch from Kafka; will try again", "topic", topic, "error", err)
		case !isPermanent(failure):
			failure = cmp.Or(oversizeError(err), topicError(topic, "Read", err))
		}
	})
	return failure
}
