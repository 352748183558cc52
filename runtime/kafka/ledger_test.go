package kafka

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
)

func assign(l *ledger, index int32) *partition {
	p := newPartition(topicPartition{"t", index}, topicID{}, 10, functions.NewLease(time.Now().Add(time.Hour)))
	l.add(p)
	return p
}

func fetched(index int32, err error, offsets ...int64) kgo.Fetches {
	partition := kgo.FetchPartition{Partition: index, Err: err, HighWatermark: 12}
	for _, offset := range offsets {
		partition.Records = append(partition.Records, &kgo.Record{Offset: offset, Timestamp: time.UnixMilli(-1)})
	}
	return kgo.Fetches{{Topics: []kgo.FetchTopic{{Topic: "t", Partitions: []kgo.FetchPartition{partition}}}}}
}

func mustAdmit(t testing.TB, l *ledger, fetches kgo.Fetches) []functions.Record {
	records, err := l.admit(fetches)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestPolledRecordsDoNotOutliveTheirAssignment(t *testing.T) {
	l := newLedger()
	revoked, kept := assign(l, 0), assign(l, 1)
	polled := mustAdmit(t, l, append(fetched(0, nil, 10, 11), fetched(1, nil, 10)...))
	l.revoke(context.Background(), []*partition{revoked}) // returns at once, as nothing was delivered
	if at := revoked.resumeAt(); at != 10 {
		t.Errorf("would resume at %d", at)
	}
	l.remove([]*partition{revoked})
	assign(l, 0)
	if records, stalled := l.deliver(polled); len(records) != 1 || records[0].Assignment != kept.assignment || stalled {
		t.Errorf("delivered %+v, stalled %v", records, stalled)
	}
}

func TestAssignmentEndedByTheFunctionStalls(t *testing.T) {
	l := newLedger()
	assign(l, 0).assignment.End()
	if records, stalled := l.deliver(mustAdmit(t, l, fetched(0, nil, 10))); len(records) != 0 || !stalled {
		t.Errorf("delivered %+v, stalled %v", records, stalled)
	}
}

func TestAckStaysWithinWhatWasDelivered(t *testing.T) {
	l := newLedger()
	p := assign(l, 0)
	records, _ := l.deliver(mustAdmit(t, l, fetched(0, nil, 11, 12)))
	if !records[0].MayRepeat || records[1].MayRepeat || records[0].EventTime != 0 {
		t.Errorf("delivered %+v", records)
	}
	mustAdmit(t, l, fetched(0, nil, 13))
	for _, step := range []struct{ receipt, resumeAt int64 }{{11, 12}, {5, 12}, {99, 13}} {
		if l.Ack(p.assignment, step.receipt); p.resumeAt() != step.resumeAt {
			t.Errorf("after acknowledging %d, would resume at %d", step.receipt, p.resumeAt())
		}
	}
}

func TestTruncationEndsTheAssignment(t *testing.T) {
	for name, c := range map[string]struct {
		fetches  kgo.Fetches
		resumeAt int64
	}{
		"reported below the acknowledged": {fetched(0, &kgo.ErrDataLoss{ResetTo: 11}), 11},
		"reported above it":               {fetched(0, &kgo.ErrDataLoss{ResetTo: 14}), 13},
		"unreported":                      {fetched(0, nil, 4), 4},
	} {
		l := newLedger()
		p := assign(l, 0)
		l.deliver(mustAdmit(t, l, fetched(0, nil, 10, 11, 12, 13, 14)))
		l.Ack(p.assignment, 12)
		records, err := l.admit(c.fetches)
		if err == nil || len(records) > 0 || p.assignment.Held(time.Now()) || p.resumeAt() != c.resumeAt {
			t.Errorf("%s: got %d records and %v, and would resume at %d", name, len(records), err, p.resumeAt())
		}
	}
}

func TestTenure(t *testing.T) {
	start := time.Now()
	held := tenure{session: time.Minute, rebalance: 5 * time.Minute}
	for _, beat := range []struct {
		sent        time.Duration
		rebalancing bool
		until       time.Duration
	}{
		{0, false, time.Minute},
		{-time.Second, false, time.Minute},
		{3 * time.Minute, true, 4 * time.Minute},
		{270 * time.Second, true, 5 * time.Minute},
		{280 * time.Second, false, 340 * time.Second},
	} {
		if err := held.extend(start.Add(beat.sent), beat.rebalancing); err != nil || held.until.Sub(start) != beat.until {
			t.Errorf("%+v: got %v, %v", beat, held.until.Sub(start), err)
		}
	}
	paused := tenure{session: time.Minute, rebalance: 5 * time.Minute}
	for _, sent := range []time.Time{start.Add(-time.Hour), start} {
		if err := paused.extend(sent, false); !errors.Is(err, errLapsed) {
			t.Errorf("a lapsed lease was renewed: %v", err)
		}
	}
}

// BenchmarkThousandRecords covers what this package adds to franz-go's work for one Receive.
func BenchmarkThousandRecords(b *testing.B) {
	offsets := make([]int64, 1000)
	for i := range offsets {
		offsets[i] = int64(10 + i)
	}
	l, fetches := newLedger(), fetched(0, nil, offsets...)
	p := assign(l, 0)
	b.ReportAllocs()
	for b.Loop() {
		p.polled = 0
		l.deliver(mustAdmit(b, l, fetches))
	}
}
