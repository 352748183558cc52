package pulsar

import (
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/runtime/pulsar/delivery"
)

// An intake passes what the broker sends one library consumer on to a partition. The library calls
// its listener and interceptor methods on the connection's goroutine, so messages and handovers
// keep the order they had on the wire. They must not block.
type intake struct {
	partition *delivery.Partition
	lost      chan struct{} // closed by stop

	mu      sync.Mutex
	stopped bool
	standby bool
	entry   []delivery.Message // being unpacked
}

// stop ends the assignment, and ignores all that follows.
func (in *intake) stop() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.stopped {
		in.stopped, in.entry = true, nil
		in.partition.End()
		close(in.lost)
	}
}

// setActive follows a notice from the broker, which rewinds to the acknowledged position before each.
func (in *intake) setActive(active bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.stopped {
		return
	}
	in.finishEntry()
	if in.standby = !active; active {
		in.partition.Begin()
	} else {
		in.partition.End()
	}
}

// isStandby reports whether the broker has said that the partition is another consumer's.
func (in *intake) isStandby() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.standby
}

func (in *intake) BecameActive(pulsar.Consumer, string, int32)   { in.setActive(true) }
func (in *intake) BecameInactive(pulsar.Consumer, string, int32) { in.setActive(false) }

func (in *intake) OnAcknowledge(pulsar.Consumer, pulsar.MessageID)        {}
func (in *intake) OnNegativeAcksSend(pulsar.Consumer, []pulsar.MessageID) {}

func (in *intake) BeforeConsume(received pulsar.ConsumerMessage) {
	var m delivery.Message
	readMessage(&m, received.Message)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.stopped {
		return
	}
	if n := len(in.entry); n > 0 && (in.entry[0].Position != m.Position || in.entry[n-1].Index >= m.Index) {
		in.finishEntry()
	}
	if in.entry == nil {
		in.entry = make([]delivery.Message, 0, min(max(1, m.BatchSize-max(0, m.Index)), 4096))
	}
	in.entry = append(in.entry, m)
	if m.Index < 0 || m.Index == m.BatchSize-1 {
		in.finishEntry()
	}
}

func (in *intake) finishEntry() {
	if len(in.entry) > 0 {
		in.partition.Add(in.entry)
		in.entry = nil
	}
}

// drain empties the library's channel, which it fills after unpacking an entry. That is the only
// sign of the end of a batch whose last messages were acknowledged earlier, and so are left out.
func (in *intake) drain(messages <-chan pulsar.ConsumerMessage, closed <-chan struct{}) {
	for {
		var m pulsar.ConsumerMessage
		select {
		case m = <-messages:
		case <-closed:
			return
		}
		for len(messages) > 0 {
			m = <-messages
		}
		in.mu.Lock()
		if len(in.entry) > 0 && in.entry[0].Position == positionOf(m.ID()) {
			in.finishEntry()
		}
		in.mu.Unlock()
	}
}
