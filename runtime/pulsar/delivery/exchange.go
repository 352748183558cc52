package delivery

import (
	"context"
	"time"

	"cqlflow/functions"
)

// ClockSlack is how far the clocks of readers and brokers may differ. A broker finds a time in a topic
// by bisection, as if publish times only rose, so a search begins this much early.
const ClockSlack = time.Minute

// An EarlierFilter picks, from a partition that is read from Start on, what Exchange.Earlier visits.
type EarlierFilter struct {
	First *functions.Record
	Since time.Time
	Visit func(value []byte, published time.Time)
}

// Start is a time before that of First, so that the reading comes to it.
func (f EarlierFilter) Start() time.Time {
	return time.UnixMilli(max(min(f.Since.UnixMilli(), f.First.PublishTime)-ClockSlack.Milliseconds(), 0))
}

// Offer takes the next message, and reports whether any that follow are wanted.
func (f EarlierFilter) Offer(id functions.MessageID, publishTime int64, value []byte) bool {
	at, end := Position{id.Ledger, id.Entry}, Position{f.First.ID.Ledger, f.First.ID.Entry}
	if end.Before(at) || at == end && id.Index >= f.First.ID.Index {
		return false
	}
	if publishTime >= f.Since.UnixMilli() {
		f.Visit(value, time.UnixMilli(publishTime))
	}
	return true
}

// An Exchange is all of functions.Exchange but Earlier.
type Exchange struct {
	functions.Consumer
	Output functions.Publisher
	Trail  *Trail // nil where a policy keeps the window
}

// Receive implements functions.Consumer.
func (x *Exchange) Receive(ctx context.Context) ([]functions.Record, error) {
	records, err := x.Consumer.Receive(ctx)
	if x.Trail != nil {
		x.Trail.received(records)
	}
	return records, err
}

// Ack implements functions.Consumer.
func (x *Exchange) Ack(a *functions.Assignment, receipt int64) {
	if x.Consumer.Ack(a, receipt); x.Trail != nil {
		x.Trail.acked(a, receipt)
	}
}

// Close implements functions.Consumer. The trail's subscription stays where it is.
func (x *Exchange) Close(ctx context.Context) error {
	if x.Trail != nil {
		x.Trail.stop()
		<-x.Trail.stopped
	}
	return x.Consumer.Close(ctx)
}

// Publisher implements functions.Exchange.
func (x *Exchange) Publisher() functions.Publisher { return x.Output }

// Transactional implements functions.Exchange.
func (*Exchange) Transactional() bool { return false }

// Commit implements functions.Exchange.
func (*Exchange) Commit(context.Context) error { return nil }
