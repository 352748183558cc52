package sink

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cqlflow/functions"
	"cqlflow/mapping"
)

// The headers that a sink's dead letter has beside its own and those that all dead letters have.
const (
	headerPosition    = "cqlflow-position"
	headerWriteTime   = "cqlflow-write-time"   // microseconds
	headerApplied     = "cqlflow-applied"      // Record.Applied, with commas
	headerPublishTime = "cqlflow-publish-time" // meta.publishTime, in milliseconds

	maxReasonBytes = 2000
)

func deadLetterHeaders(r *functions.Record, reason error, writeTime int64) []mapping.Header {
	text := reason.Error()
	text = strings.ToValidUTF8(text[:min(len(text), maxReasonBytes)], "\uFFFD")
	return []mapping.Header{
		{Name: functions.HeaderFormat, Value: []byte(functions.DeadLetterFormat)},
		{Name: functions.HeaderError, Value: []byte(text)},
		{Name: functions.HeaderTopic, Value: []byte(r.Topic)},
		{Name: headerPosition, Value: []byte(r.Position())},
		{Name: headerWriteTime, Value: strconv.AppendInt(nil, writeTime, 10)},
		{Name: headerApplied, Value: []byte(strings.Join(r.Applied, ","))},
		{Name: headerPublishTime, Value: strconv.AppendInt(nil, r.PublishTime, 10)},
	}
}

// DeadLetterReason returns why a record from RestoreDeadLetters was not written.
func DeadLetterReason(r *functions.Record) string { return header(r, functions.HeaderError) }

func header(r *functions.Record, name string) string {
	for _, h := range slices.Backward(r.Headers) {
		if h.Name == name {
			return string(h.Value)
		}
	}
	return ""
}

// RestoreDeadLetters wraps a consumer of the dead-letter topic so that each record has the topic,
// position and write time that it first had. A message that is no dead letter of ours, and so cannot
// be written without risk to newer rows, is Unreadable.
func RestoreDeadLetters(c functions.Consumer) functions.Consumer { return restorer{c} }

type restorer struct{ functions.Consumer }

func (c restorer) Receive(ctx context.Context) ([]functions.Record, error) {
	records, err := c.Consumer.Receive(ctx)
	for i := range records {
		r := &records[i]
		if format := header(r, functions.HeaderFormat); format != "" && format != functions.DeadLetterFormat {
			return nil, fmt.Errorf("%s is a dead letter of format %q, and this version reads format %s; upgrade cqlflow",
				r.Position(), format, functions.DeadLetterFormat)
		}
		if err := restore(r); err != nil {
			r.Unreadable = fmt.Errorf("not a dead letter that cqlflow wrote: %w", err)
		}
	}
	return records, err
}

func restore(r *functions.Record) error {
	var numbers [2]int64
	for i, name := range [...]string{headerWriteTime, headerPublishTime} {
		var err error
		if numbers[i], err = strconv.ParseInt(header(r, name), 10, 64); err != nil {
			return fmt.Errorf("its %s header is missing or is not a number", name)
		}
	}
	topic, partition, id, err := functions.ParsePosition(header(r, headerPosition))
	if err != nil {
		return fmt.Errorf("its %s header: %w", headerPosition, err)
	}
	r.Topic, r.Partition, r.ID = topic, partition, id
	r.WriteTime, r.PublishTime = numbers[0], numbers[1]
	r.Applied = strings.FieldsFunc(header(r, headerApplied), func(c rune) bool { return c == ',' })
	return nil
}
