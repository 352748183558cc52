package pulsario

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"cqlflow/mapping"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

// An ackToken is what the shim needs, beside its position, to acknowledge a message.
type ackToken []byte

const (
	minMessageBytes = 29
	// maxBatchSize bounds the bit set that acknowledges part of a batch.
	maxBatchSize = 1 << 24
)

var errBadEntry = errors.New("an entry is empty, or a message lies outside its batch")

// handle takes one of the feed's frames, on the pipe's goroutine.
func (f *feed) handle(frame *pipe.Frame) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isLost {
		return nil
	}
	switch frame.Kind {
	case pipe.Active:
		f.arrived = delivery.Message{}
		f.partition.Begin()
	case pipe.Standby:
		f.partition.End()
	case pipe.Lost:
		f.end()
	case pipe.Entries:
		return f.addEntries(&frame.Body)
	default:
		return errors.New("it is of no known kind")
	}
	return nil
}

// lose ends the assignment, and ignores all that follows.
func (f *feed) lose() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.end()
}

func (f *feed) end() {
	if !f.isLost {
		f.isLost = true
		f.partition.End()
		close(f.lost)
	}
}

func (f *feed) addEntries(r *pipe.Reader) error {
	var unwanted []delivery.Ack
	skipped := 0
	for r.More() {
		messages, err := readEntry(r)
		if err != nil {
			return err
		}
		first, before := &messages[0], f.arrived
		last := &messages[len(messages)-1]
		f.arrived = delivery.Message{Position: last.Position, Index: last.Index, BatchSize: last.BatchSize}
		switch {
		case first.Chunks == nil && before.BatchSize > 1 && first.Position == before.Position && first.Index > before.Index:
			f.end() // the shim took a batch for ended too soon, and its start must not stand for the whole
			return nil
		case f.discards:
			unwanted = append(unwanted, delivery.Ack{Position: first.Position, Chunks: first.Chunks})
			skipped += len(messages)
		case f.stale != nil && !f.stale.Before(first.Position):
			// The JVM had prefetched it when the last reader's acknowledgement came.
			skipped += len(messages)
		default:
			f.partition.Add(messages)
		}
	}
	if skipped > 0 {
		go func() { // the pipe's goroutine must not wait to write
			_, _ = f.Acknowledge(unwanted), f.Permit(skipped)
		}()
	}
	return nil
}

func readPosition(r *pipe.Reader) delivery.Position {
	return delivery.Position{Ledger: r.Int64(), Entry: r.Int64()}
}

// readEntry copies all but the payloads, so that a message that is kept for long does not keep its frame.
func readEntry(r *pipe.Reader) ([]delivery.Message, error) {
	shared := delivery.Message{Position: readPosition(r), BatchSize: r.Int32()}
	if token := r.Bytes(); token != nil {
		shared.Chunks = ackToken(bytes.Clone(token))
	}
	shared.SchemaVersion, shared.Producer, shared.PublishTime = bytes.Clone(r.Bytes()), r.Text(), r.Int64()
	messages := make([]delivery.Message, r.Count(minMessageBytes))
	valid := len(messages) > 0 && shared.BatchSize > 0 && shared.BatchSize <= maxBatchSize
	for i := range messages {
		m := &messages[i]
		*m = shared
		if m.Index = r.Int32(); m.BatchSize == 1 {
			m.Index = -1
		} else if m.Index < 0 || m.Index >= m.BatchSize {
			valid = false
		}
		m.Base64Key, m.Key, m.OrderingKey, m.EventTime = r.Flag(), bytes.Clone(r.Bytes()), r.Text(), r.Int64()
		m.Properties, m.Payload = readProperties(r), r.Bytes()
	}
	if r.Err() == nil && !valid {
		return nil, errBadEntry
	}
	return messages, r.Err()
}

func readProperties(r *pipe.Reader) []mapping.Header {
	count := r.Count(8)
	if count == 0 {
		return nil
	}
	headers := make([]mapping.Header, count)
	for i := range headers {
		headers[i] = mapping.Header{Name: r.Text(), Value: bytes.Clone(r.Bytes())}
	}
	slices.SortFunc(headers, func(a, b mapping.Header) int { return strings.Compare(a.Name, b.Name) })
	return headers
}
