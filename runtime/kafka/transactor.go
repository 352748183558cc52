package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
	"cqlflow/runtime/inflight"
)

// A transactor commits calls in groups, with no timer: a transaction holds whatever arrived while
// the one before it was committing.
//
// After a failure it drops the library's client and sends the group again through a new one, whose
// first request makes the broker abort the old transaction. A group is repeated only if the answer
// to its commit was lost for good.
type transactor struct {
	*publisher
	wake chan struct{}

	mu    sync.Mutex
	queue []queuedCall

	id      string
	library *kgo.Client // nil before the first group, and after a failure
}

type queuedCall struct {
	records []record
	call    *inflight.Call
}

func (t *transactor) enqueue(records []record, call *inflight.Call) {
	t.mu.Lock()
	t.queue = append(t.queue, queuedCall{records, call})
	t.mu.Unlock()
	functions.Signal(t.wake)
}

func (t *transactor) run() {
	defer t.disconnect()
	life := t.window.Life()
	for {
		select {
		case <-t.wake:
		case <-life.Done():
			return
		}
		t.mu.Lock()
		group := t.queue
		t.queue = nil
		t.mu.Unlock()
		if err := t.deliver(life, group); err != nil {
			t.window.Fail(err)
			return
		}
		for _, queued := range group {
			queued.call.Stored(len(queued.records))
		}
	}
}

func (t *transactor) disconnect() {
	if t.library != nil {
		t.library.Close()
		t.library = nil
	}
}

// patience is the configured back-off, without its limit.
func (c *Client) patience() functions.Retry {
	retry := c.cfg.Sink.Retry
	retry.MaxRetries = -1
	return retry
}

func (t *transactor) deliver(ctx context.Context, group []queuedCall) error {
	if len(group) == 0 {
		return nil
	}
	return t.client.patience().Do(ctx, func() error {
		began := time.Now()
		return t.judge(t.attempt(ctx, group), time.Since(began))
	}, func(err error) bool {
		if isPermanent(err) {
			return false
		}
		t.client.sparse.warn("a Kafka transaction failed; it will be sent again", "error", err)
		t.disconnect()
		return true
	})
}

// judge makes an error permanent if a new client would not mend it, or would take the id back
// from its rightful owner. A broker also fences a transaction that it has timed out.
func (t *transactor) judge(err error, open time.Duration) error {
	fenced := errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
	if fenced && open < t.client.cfg.Kafka.TransactionTimeout {
		return permanentf("another producer has taken the Kafka transactional id %q: give each node's source its own kafka.transactional.id and state directory (%w)", t.id, err)
	}
	return transactionError(t.id, err)
}

// transactionError makes a coordinator's refusals permanent.
func transactionError(id string, err error) error {
	switch {
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return permanentf("not authorized for the Kafka transactional id %q: grant this user Write on it (%w)", id, err)
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		return permanentf("kafka.transaction.timeout.ms is above the broker's transaction.max.timeout.ms (%w)", err)
	}
	return err
}

func (t *transactor) attempt(ctx context.Context, group []queuedCall) error {
	if t.library == nil {
		if err := t.connect(ctx); err != nil {
			return err
		}
	}
	if err := t.library.BeginTransaction(); err != nil {
		return err
	}
	if err := t.produce(ctx, group); err != nil {
		return err
	}
	return t.client.commitTransaction(ctx, t.library)
}

// commitTransaction asks until the broker answers, which keeps a lost answer from repeating messages.
func (c *Client) commitTransaction(ctx context.Context, library *kgo.Client) error {
	return c.patience().Do(ctx, func() error { return library.EndTransaction(ctx, kgo.TryCommit) }, func(err error) bool {
		return isNetworkFault(err) || kerr.IsRetriable(err)
	})
}

func (t *transactor) connect(ctx context.Context) (err error) {
	if t.id, err = transactionalID(t.client.cfg); err != nil {
		return permanentf("cannot keep a Kafka transactional id in the state directory: %w", err)
	}
	t.library, err = t.open(kgo.WithContext(ctx), kgo.TransactionalID(t.id), kgo.TransactionTimeout(t.client.cfg.Kafka.TransactionTimeout))
	if err == nil {
		_, _, err = t.library.ProducerID(ctx)
	}
	return err
}

// produce returns once the broker has every record, or one has failed.
func (t *transactor) produce(life context.Context, group []queuedCall) error {
	ctx, fail := context.WithCancelCause(life)
	defer fail(nil)
	promise := func(r *kgo.Record, err error) {
		if err != nil {
			fail(t.explain(r.Topic, err))
		}
	}
	for _, queued := range group {
		for i := range queued.records {
			t.library.Produce(life, new(queued.records[i].Record), promise) // a copy, as the library writes to it
		}
	}
	_ = t.library.Flush(ctx) // it waits for the promises, and fails only with ctx
	return context.Cause(ctx)
}

// transactionalID is by default random, and kept with the position in the log. So it is this
// node's alone even where every node has the same file, and it outlasts a change of host name.
func transactionalID(cfg *config.Config) (string, error) {
	if cfg.Kafka.TransactionalID != "" {
		return cfg.Kafka.TransactionalID, nil
	}
	return cdclog.TransactionalID(cfg.Source.StateDirectory, cfg.Name+"-"+strings.ToLower(rand.Text()[:12]))
}
