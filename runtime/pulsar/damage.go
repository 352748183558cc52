package pulsar

import (
	"google.golang.org/protobuf/proto"

	"cqlflow/runtime/pulsar/delivery"
)

// The library acknowledges an entry that fails its checksum or cannot be unpacked, and tells only its log.

// withholdDiscard empties such an acknowledgement on its way out.
func withholdDiscard(command wireMessage) {
	if !command.has("ack") {
		return
	}
	if body := command.child("ack"); body.has("validation_error") {
		body.Clear(body.field("message_id"))
	}
}

// A consumerKey is how the library's log names a consumer.
type consumerKey struct{ name, topic string }

func (r *reader) key() consumerKey { return consumerKey{r.consumer.options.Name, r.topic.Name} }

// noteDamage runs on the connection's goroutine, and so before the entry that follows.
func (l libraryLogger) noteDamage(text string) {
	if id, ok := l.entry.(proto.Message); ok && text == "Discarding corrupted message" {
		if tell, ok := l.sink.damage.Load(consumerKey{l.name, l.topic}); ok {
			tell.(func(delivery.Position))(wireMessage{id.ProtoReflect()}.position())
		}
	}
}

// meetDamage ends the session the first time, since an entry that was harmed on its way comes whole, and in its
// place, to the next. One that is stored so stays unacknowledged, and the reading goes on.
func (r *reader) meetDamage(in *intake, entry delivery.Position) {
	if furthest := r.damaged.Load(); furthest == nil || furthest.Before(entry) {
		r.damaged.Store(&entry)
		in.stop()
		return
	}
	in.mu.Lock()
	if len(in.entry) > 0 && in.entry[0].Position == entry {
		in.entry = nil // or its first messages would acknowledge it all
	}
	in.mu.Unlock()
	r.consumer.client.log.Error("a Pulsar entry cannot be unpacked, and stays unacknowledged; see it with pulsar-admin topics get-message-by-id",
		"topic", r.topic.Name, "ledger", entry.Ledger, "entry", entry.Entry)
}
