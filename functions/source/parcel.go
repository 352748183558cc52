package source

import (
	"slices"
	"unsafe"

	"cqlflow/functions"
	"cqlflow/mapping"
)

const (
	// messageOverhead is about what a broker's client keeps for a message, beside its bytes.
	messageOverhead = 512
	// firstParcelBytes is room for an everyday message.
	firstParcelBytes = 512
	// keptParcelBytes is the most storage that a parcel keeps for its next use.
	keptParcelBytes = 2 << 20
)

// A parcel is the messages of one call to Publish, and their storage.
type parcel struct {
	messages []functions.Outgoing
	// Messages go on pointing to the old arrays when these grow.
	data    []byte
	headers []mapping.Header
	routes  []*Route // one for each message that is not a dead letter or about the schema

	ticket *ticket
	size   int
	done   func(error)
}

func (s *source) newParcel() *parcel {
	if p, ok := s.parcels.Get().(*parcel); ok {
		return p
	}
	p := &parcel{data: make([]byte, 0, firstParcelBytes)}
	p.done = func(err error) { s.delivered(p, err) }
	return p
}

// take returns what was appended to data to make out.
func (p *parcel) take(out []byte) []byte {
	added := slices.Clip(out[len(p.data):])
	p.data = out
	return added
}

func (p *parcel) copy(data []byte) []byte { return p.take(append(p.data, data...)) }

func (p *parcel) header(name string, value []byte) {
	p.headers = append(p.headers, mapping.Header{Name: name, Value: value})
}

func (p *parcel) textHeader(name, value string) { p.header(name, p.take(append(p.data, value...))) }

// send publishes the messages that have been composed. They keep the ticket from being committed
// until the broker has them.
func (s *source) send(t *ticket) error {
	p := s.parcel
	if len(p.messages) == 0 {
		p.data, p.headers = p.data[:0], p.headers[:0]
		return nil
	}
	s.parcel = s.newParcel()
	p.ticket = t
	p.size = cap(p.data) + cap(p.headers)*int(unsafe.Sizeof(mapping.Header{})) + len(p.messages)*messageOverhead
	t.hold(p.size)
	return s.Publisher.Publish(s.work, p.messages, p.done)
}

func (s *source) delivered(p *parcel, err error) {
	if err != nil {
		s.fail(err)
		return
	}
	s.Stats.Published.Add(int64(len(p.messages)))
	for _, r := range p.routes {
		r.Published.Add(1)
	}
	p.ticket.release(p.size)
	// Spare room counts as held, so large parcels are not kept for small calls.
	if p.size <= keptParcelBytes && cap(p.data) <= 4*max(len(p.data), firstParcelBytes) {
		p.messages, p.data, p.headers, p.routes = p.messages[:0], p.data[:0], p.headers[:0], p.routes[:0]
		s.parcels.Put(p)
	}
}
