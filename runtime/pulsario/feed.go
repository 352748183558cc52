package pulsario

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

// A feed is one Java consumer of one partition. It is a delivery.Link, and the pipe's goroutine fills it.
type feed struct {
	conn      *pipe.Conn
	number    int32
	topic     delivery.Topic
	partition *delivery.Partition
	discards  bool // its messages are acknowledged unread

	mu      sync.Mutex
	lost    chan struct{} // closed by lose
	isLost  bool
	stale   *delivery.Position // the last entry that was acknowledged when the assignment began
	arrived delivery.Message   // the last one
}

func (f *feed) body() pipe.Body { return pipe.Body{}.Int32(f.number) }

func (f *feed) Probe(ctx context.Context) error {
	_, err := f.Cursor(ctx)
	return err
}

func (f *feed) Cursor(ctx context.Context) (delivery.Cursor, error) {
	cursor := delivery.Cursor{Asked: time.Now()}
	err := f.conn.Call(ctx, pipe.Probe, f.body(), func(r *pipe.Reader) {
		cursor.Last, cursor.Acknowledged = readPosition(r), readPosition(r)
	})
	return cursor, err
}

func (f *feed) Opening(cursor delivery.Cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stale = &cursor.Acknowledged
}

// Permit cannot fail, and nor can Acknowledge: the shim loses the feed instead.
func (f *feed) Permit(messages int) error {
	f.conn.Tell(pipe.Permits, f.body().Int32(int32(messages)))
	return nil
}

func (f *feed) Acknowledge(acks []delivery.Ack) error {
	if len(acks) == 0 {
		return nil
	}
	body := f.body()
	for _, ack := range acks {
		token, _ := ack.Chunks.(ackToken)
		remaining := []byte{}
		for _, word := range ack.Remaining {
			remaining = binary.LittleEndian.AppendUint64(remaining, uint64(word))
		}
		body = body.Int64(ack.Ledger).Int64(ack.Entry).Flag(ack.Cumulative).Bytes(token).Bytes(remaining)
	}
	f.conn.Tell(pipe.Acks, body)
	return nil
}
