package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
	"cqlflow/mapping"
)

// admit turns fetched records into those of the current assignments. No rebalance may come between
// the poll and this call. It fails if a partition has gone backwards.
func (l *ledger) admit(fetches kgo.Fetches) ([]functions.Record, error) {
	count, headerCount := 0, 0
	fetches.EachRecord(func(r *kgo.Record) {
		count++
		headerCount += len(r.Headers)
	})
	b := batch{records: make([]functions.Record, 0, count), headers: make([]mapping.Header, 0, headerCount)}
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		p := l.partitions[topicPartition{fetched.Topic, fetched.Partition}]
		if p != nil && !p.closed {
			err = errors.Join(err, b.addPartition(p, &fetched.FetchPartition))
		}
	})
	return b.records, err
}

// A batch is records under construction, whose headers share one allocation.
type batch struct {
	records []functions.Record
	headers []mapping.Header
}

func (b *batch) addPartition(p *partition, fetched *kgo.FetchPartition) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](fetched.Err); ok {
		p.rewind(loss.ResetTo)
		return fmt.Errorf("the log was truncated: %w", loss)
	}
	if p.repeatsBelow == unknown && len(fetched.Records) > 0 {
		p.repeatsBelow = fetched.HighWatermark
	}
	for _, r := range fetched.Records {
		switch {
		case r.Offset < p.polled:
			err := fmt.Errorf("%s went back from offset %d to %d", p.topicPartition, p.polled, r.Offset)
			p.rewind(r.Offset)
			return err
		case r.Offset >= p.limit:
			p.scanned = p.limit
			return nil
		case !r.Attrs.IsControl():
			b.add(p, r)
			p.polled = r.Offset + 1
		}
		p.scanned = max(p.scanned, r.Offset+1)
	}
	return nil
}

func (b *batch) add(p *partition, r *kgo.Record) {
	b.records = b.records[:len(b.records)+1]
	record := &b.records[len(b.records)-1]
	record.Key.Data, record.Value.Data = r.Key, r.Value
	record.Topic, record.Partition = p.topic, p.index
	record.EventTime = max(r.Timestamp.UnixMilli(), 0)
	record.PublishTime = record.EventTime
	record.Assignment, record.Receipt, record.ID = p.assignment, r.Offset, functions.Offset(r.Offset)
	record.MayRepeat = r.Offset < p.repeatsBelow
	record.Original = r
	record.Size = len(r.Key) + len(r.Value)
	if len(r.Headers) == 0 {
		return
	}
	first := len(b.headers)
	for _, h := range r.Headers {
		b.headers = append(b.headers, mapping.Header{Name: h.Key, Value: h.Value})
		record.Size += len(h.Key) + len(h.Value)
	}
	record.Headers = b.headers[first:len(b.headers):len(b.headers)]
}

// lastHeader returns the value of the last header of that name, or nil.
func lastHeader(headers []mapping.Header, name string) []byte {
	for i := len(headers) - 1; i >= 0; i-- {
		if headers[i].Name == name {
			return headers[i].Value
		}
	}
	return nil
}
