package kafka

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"cqlflow/functions"
	"cqlflow/mapping"
	"cqlflow/runtime/inflight"
)

var testOutlet = &outlet{name: "changes", maxBytes: 1 << 20}

// numberedMessages gives each message a key, value and headers of its own, and every third no partition key.
func numberedMessages(first, count int) []functions.Outgoing {
	messages := make([]functions.Outgoing, count)
	for i := range messages {
		n, m := first+i, &messages[i]
		m.Topic, m.Key, m.Value = testOutlet, fmt.Append(nil, "key", n), fmt.Append(nil, "value", n)
		if n%3 > 0 {
			m.PartitionKey = fmt.Append(nil, "partition", n)
		}
		for h := range n % 4 {
			m.Headers = append(m.Headers, mapping.Header{Name: fmt.Sprint("header", h), Value: fmt.Append(nil, n)})
		}
	}
	return messages
}

func TestRecordsAreReusedOnlyOnceStored(t *testing.T) {
	p, rng := &publisher{window: inflight.NewWindow(200 << 10)}, rand.New(rand.NewPCG(1, 1))
	var library sync.WaitGroup
	defer library.Wait()
	for call := range 500 {
		messages := numberedMessages(call*100, 1+rng.IntN(20))
		p.send = func(records []record, call *inflight.Call) {
			watched := records[0].Context
			library.Go(func() {
				if len(records) != len(messages) {
					t.Errorf("%d messages made %d records", len(messages), len(records))
				}
				for i, m := range messages {
					r := &records[i]
					got := fmt.Sprintf("%s %s %s %s", r.Key, r.Value, r.Context.(*route).partitionKey, r.Headers)
					if want := fmt.Sprintf("%s %s %s %s", m.Key, m.Value, m.PartitionKey, m.Headers); got != want {
						t.Errorf("a record is %q, not %q", got, want)
					}
				}
				call.Stored(len(messages))
				if watched.Err() != nil { // which the race detector sees
					t.Error("a stored record's context has ended")
				}
			})
		}
		if err := p.Publish(t.Context(), messages, func(error) {}); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkPublishHundred(b *testing.B) {
	p, messages := &publisher{window: inflight.NewWindow(1 << 20)}, numberedMessages(0, 100)
	p.send = func(records []record, call *inflight.Call) { call.Stored(len(records)) }
	b.ReportAllocs()
	for b.Loop() {
		if err := p.Publish(b.Context(), messages, func(error) {}); err != nil {
			b.Fatal(err)
		}
	}
}
