package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"cqlflow/functions"
	"cqlflow/runtime/inflight"
)

var errPartitionLost = errors.New("a partition passed to another merger before its messages were committed")

// A transactedExchange commits a merger's messages with its offsets. The consumer's ledger hears of
// an acknowledgement only once it is committed, so the consumer's own commits are never ahead.
//
// The group's generation fences a merger that has been replaced. Its transactional id is therefore
// its own, and a dead merger's transaction is left to time out, about when its session does.
type transactedExchange struct {
	*exchange
	sender  *publisher
	id      string
	timeout time.Duration

	mu      sync.Mutex
	library *kgo.Client // nil while it is being replaced
	open    bool        // something was published since the last Commit
	began   time.Time   // when
	doom    error       // why that cannot be committed
	// received and acked hold the last such receipt of each assignment that is not yet committed.
	received, acked map[*functions.Assignment]int64
}

func (c *Client) transact(ctx context.Context, plain *exchange) (_ functions.Exchange, err error) {
	settings := c.cfg.Kafka
	x := &transactedExchange{
		exchange: plain, timeout: min(settings.TransactionTimeout, settings.SessionTimeout),
		id:       cmp.Or(settings.TransactionalID, c.cfg.Name) + "-merger-" + strings.ToLower(rand.Text()[:12]),
		received: map[*functions.Assignment]int64{}, acked: map[*functions.Assignment]int64{},
	}
	x.output, err = c.newPublisher(func(p *publisher) (func(), error) {
		x.sender, p.send = p, x.produce
		return func() {
			<-p.window.Life().Done()
			x.disconnect()
		}, x.connect(ctx)
	})
	return x, err
}

// connect has the broker abort any transaction that this merger has open, and makes ready for the next.
func (x *transactedExchange) connect(ctx context.Context) error {
	x.disconnect()
	// The library cannot add offsets for another client's group member. Up to these versions that takes
	// the same two requests on every broker.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	return x.client.retry(ctx, func(ctx context.Context) error {
		library, err := x.sender.open(kgo.TransactionalID(x.id), kgo.TransactionTimeout(x.timeout), kgo.MaxVersions(versions))
		if err != nil {
			return err
		}
		if _, _, err := library.ProducerID(ctx); err != nil {
			library.Close()
			return transactionError(x.id, err)
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		x.library, x.open, x.doom = library, false, nil
		return nil
	})
}

func (x *transactedExchange) disconnect() {
	x.mu.Lock()
	library := x.library
	x.library, x.doom = nil, cmp.Or(x.doom, kgo.ErrClientClosed)
	x.mu.Unlock()
	if library != nil {
		library.Close()
	}
}

func (x *transactedExchange) produce(records []record, call *inflight.Call) {
	x.mu.Lock()
	if !x.open && x.doom == nil {
		dropLost(x.received) // they have no part in this transaction, unless an Ack says so
		x.began, x.doom = time.Now(), x.library.BeginTransaction()
	}
	x.open = true
	library, doomed := x.library, x.doom != nil
	x.mu.Unlock()
	if doomed {
		call.Stored(len(records))
		return
	}
	promise := func(r *kgo.Record, err error) {
		if err == nil || x.survives(transactionError(x.id, x.sender.explain(r.Topic, err))) {
			call.Stored(1)
		}
	}
	for i := range records {
		library.Produce(x.sender.window.Life(), &records[i].Record, promise)
	}
}

// survives dooms the transaction for a message's failure, and reports whether the publisher goes on.
func (x *transactedExchange) survives(err error) bool {
	if isPermanent(err) {
		x.sender.window.Fail(err)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.doom = cmp.Or(x.doom, err)
	return x.sender.window.Life().Err() == nil
}

// Transactional implements functions.Exchange.
func (*transactedExchange) Transactional() bool { return true }

// Receive implements functions.Consumer.
func (x *transactedExchange) Receive(ctx context.Context) ([]functions.Record, error) {
	records, err := x.exchange.Receive(ctx)
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range records {
		if r := &records[i]; i+1 == len(records) || records[i+1].Assignment != r.Assignment {
			x.received[r.Assignment] = r.Receipt
		}
	}
	return records, err
}

// Ack implements functions.Consumer.
func (x *transactedExchange) Ack(a *functions.Assignment, receipt int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.acked[a] = max(x.acked[a], receipt)
}

// dropLost removes the assignments that are no longer held, and reports whether there were any.
func dropLost(receipts map[*functions.Assignment]int64) bool {
	before, now := len(receipts), time.Now()
	maps.DeleteFunc(receipts, func(a *functions.Assignment, _ int64) bool { return !a.Held(now) })
	return len(receipts) < before
}

// Commit implements functions.Exchange.
func (x *transactedExchange) Commit(ctx context.Context) error {
	if err := context.Cause(x.sender.window.Life()); err != nil {
		return err
	}
	err := x.tryCommit(ctx)
	if err == nil {
		return nil
	}
	x.disconnect()
	if m := x.member.Load(); m != nil {
		m.quit(functions.ErrAborted)
	}
	x.end(x.all())
	if err = transactionError(x.id, err); ctx.Err() != nil || isPermanent(err) {
		return cmp.Or(ctx.Err(), err)
	}
	x.client.sparse.warn("a Kafka transaction failed; its changes will be merged again", "error", err)
	if time.Since(x.began) > x.timeout { // or work that takes longer could never commit
		x.timeout = min(2*x.timeout, x.client.cfg.Kafka.TransactionTimeout)
	}
	return cmp.Or(x.connect(ctx), functions.ErrAborted)
}

func (x *transactedExchange) tryCommit(ctx context.Context) error {
	x.committing.Lock() // no partition is handed over until the outcome is known
	defer x.committing.Unlock()
	x.mu.Lock()
	lostReceived, lostAcked := dropLost(x.received), dropLost(x.acked)
	library, open, doom, acked := x.library, x.open, x.doom, maps.Clone(x.acked)
	clear(x.acked)
	x.mu.Unlock()
	if doom != nil {
		return doom
	}
	if open { // without messages, the offsets can wait for the consumer's own commit
		marks, whole := x.reserve(acked)
		if lostReceived || lostAcked || !whole {
			return errPartitionLost
		}
		if err := x.sendOffsets(ctx, library, marks); err != nil {
			return err
		}
		if err := x.client.commitTransaction(ctx, library); err != nil {
			return err
		}
		x.settle(marks)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.open = false
	for a, receipt := range acked {
		if x.ledger.Ack(a, receipt); x.received[a] <= receipt {
			delete(x.received, a)
		}
	}
	return nil
}

// Close implements functions.Consumer. It aborts what was not committed, so that no consumer waits for that.
func (x *transactedExchange) Close(ctx context.Context) (err error) {
	x.mu.Lock()
	open := x.open
	x.mu.Unlock()
	if open {
		aborting, cancel := context.WithTimeout(ctx, commitTimeout)
		defer cancel()
		if err = x.connect(aborting); err != nil {
			err = fmt.Errorf("an open Kafka transaction is left to time out: %w", err)
		}
	}
	x.disconnect()
	return errors.Join(err, x.exchange.Close(ctx))
}
