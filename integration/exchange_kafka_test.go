package integration

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"cqlflow/functions"
)

func newTransactedRig(t *testing.T) *exchangeRig {
	r := newExchangeRig(publishOnKafka(t), 1)
	r.sets = append(r.sets, "kafka.transactional.id="+r.name) // which every merger shares
	r.prepare()
	return r
}

// relay publishes and acknowledges records, without committing.
func (r *exchangeRig) relay(x functions.Exchange, records []functions.Record) {
	r.Helper()
	topic, err := x.Publisher().Topic(r.context(), functions.TopicSpec{Name: r.name, Create: true})
	r.must(err)
	var messages []functions.Outgoing
	for _, value := range exchangeValues(records) {
		messages = append(messages, publishText(topic, "k", value))
	}
	r.must(r.send(x.Publisher(), messages...))
	exchangeAck(x, records)
}

// wantRelayed reads as a read_committed consumer.
func (r *exchangeRig) wantRelayed(count int) {
	r.Helper()
	var values []string
	for _, m := range r.readFirst(count) {
		values = append(values, string(m.value))
	}
	r.wantValues("the committed output", values, pulsarNumbers(0, count))
}

func (r *exchangeRig) wantOffset(want int64) {
	r.Helper()
	r.until(fmt.Sprint("the group's offset is ", want), func() bool { return r.kafka.committed(r.spec.Group, r.spec.Topic.Name) == want })
}

func TestExchangeCommitsOffsetsWithMessages(t *testing.T) {
	r := newTransactedRig(t)
	r.emit(0, 30)
	one := r.join()
	records := r.receive(one, 30)
	r.must(one.Commit(r.context()))
	for end := 5; end <= 10; end += 5 {
		r.relay(one, records[end-5:end])
		r.must(one.Commit(r.context()))
		r.wantOffset(int64(end))
	}
	r.relay(one, records[10:20])
	r.must(r.leave(one))
	r.wantOffset(10)

	two := r.join()
	records = r.receive(two, 20)
	r.wantValues("the window", r.earlier(two, &records[0], time.Time{}), pulsarNumbers(0, 10))
	r.relay(two, records)
	r.must(two.Commit(r.context()))
	r.wantRelayed(30)

	r.emit(30, 35) // copies, for which nothing is published
	exchangeAck(two, r.receive(two, 5))
	r.must(two.Commit(r.context()))
	r.must(r.leave(two))
	r.wantOffset(35)
}

func TestExchangeAbortsForALostPartition(t *testing.T) {
	r := newTransactedRig(t)
	r.emit(0, 10)
	x := r.join()
	records := r.receive(x, 10)
	r.relay(x, records[:4])
	r.must(x.Commit(r.context()))
	r.relay(x, records[4:8])
	records[0].Assignment.End()
	if err := x.Commit(r.context()); !errors.Is(err, functions.ErrAborted) {
		t.Fatalf("Commit returned %v", err)
	}
	r.relay(x, r.receive(x, 6))
	r.must(x.Commit(r.context()))
	r.wantRelayed(10)
}

func TestExchangeOutlivesAMergerThatNeverCommits(t *testing.T) {
	r := newTransactedRig(t)
	r.emit(0, 10)
	direct := r.sets
	proxy := r.behindProxy()
	cutOff := r.join("kafka.session.timeout.ms=4000")
	r.sets = direct
	r.relay(cutOff, r.receive(cutOff, 10)[:5])
	proxy.Refuse()

	successor := r.join()
	r.relay(successor, r.receive(successor, 10))
	r.must(successor.Commit(r.context()))
	r.wantRelayed(10) // once the broker has timed the other's transaction out

	proxy.Pass()
	if err := cutOff.Commit(r.context()); !errors.Is(err, functions.ErrAborted) {
		t.Fatalf("the late Commit returned %v", err)
	}
	r.wantOffset(10)
}
