package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestKafkaRecreatedTopicIsReadFromItsStart(t *testing.T) {
	r := sharedKafkaRig(t)
	r.create(r.name, 1, nil)
	r.produce(kafkaNumbered(r.name, 0, 5)...)
	consumer := r.subscribe()
	old := r.receive(consumer, 5)
	_, err := r.admin.DeleteTopic(r.context(), r.name)
	r.must(err)
	r.create(r.name, 1, nil)
	r.must(r.newPlain().ProduceSync(r.context(), kafkaNumbered(r.name, 0, 8)...).FirstErr())
	kafkaAck(consumer, old[4])
	if first := r.receive(consumer, 8)[0]; first.ID.Entry != 0 || old[0].Assignment.Held(time.Now()) {
		t.Errorf("read on at %s", first.Position())
	}
	r.wantLogged("was deleted")
}

func TestKafkaOffsetReset(t *testing.T) {
	for _, c := range []struct {
		policy    string
		committed int64 // in a partition that holds 5 to 9
		first     int64
		says      string
	}{
		{"earliest", -1, 5, ""},
		{"earliest", 2, 5, "deleted records before they were read"},
		{"earliest", 50, 5, "past the end"},
		{"latest", -1, 10, ""},
		{"latest", 7, 7, ""},
		{"none", -1, 0, "has no offset"},
		{"none", 2, 0, "offset 2 is not in"},
	} {
		t.Run(fmt.Sprint(c.policy, c.committed), func(t *testing.T) {
			r := sharedKafkaRig(t)
			r.cfg.Kafka.OffsetReset = c.policy
			r.create(r.name, 1, nil)
			r.produce(kafkaNumbered(r.name, 0, 10)...)
			r.deleteBefore(5)
			if c.committed >= 0 {
				r.must(r.admin.CommitAllOffsets(r.context(), r.name, kafkaOffset(r.name, c.committed)))
			}
			consumer := r.subscribe()
			if c.policy == "none" {
				r.wantFailure(consumer, c.says)
				return
			}
			r.wantCommitted(c.first)
			r.produce(kafkaNumbered(r.name, 0, 1)...)
			if got := r.receive(consumer, int(11-c.first))[0]; got.ID.Entry != c.first {
				t.Errorf("began at %d", got.ID.Entry)
			}
			r.wantLogged(c.says)
		})
	}
}

func kafkaOffset(topic string, at int64) kadm.Offsets {
	return kadm.Offsets{topic: {0: {Topic: topic, At: at, LeaderEpoch: -1}}}
}

func (r *kafkaRig) deleteBefore(offset int64) {
	r.t.Helper()
	deleted, err := r.admin.DeleteRecords(r.context(), kafkaOffset(r.name, offset))
	r.must(err)
	r.must(deleted.Error())
}

func TestKafkaRetentionOvertakesTheReader(t *testing.T) {
	r := sharedKafkaRig(t)
	r.cfg.Kafka.FetchMaxBytes = 1 // one batch to a fetch
	r.create(r.name, 1, nil)
	for range 10 {
		r.produce(kafkaNumbered(r.name, 0, 1)...)
	}
	consumer := r.subscribe()
	first := r.receive(consumer, 1)[0]
	r.deleteBefore(9)
	go func() {
		for !first.Assignment.Revoking() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		first.Assignment.End()
	}()
	last := first
	for last.Assignment == first.Assignment {
		next := r.receive(consumer, 1)[0]
		if next.Assignment == last.Assignment && next.ID.Entry != last.ID.Entry+1 {
			t.Fatalf("jumped from %d to %d within an assignment", last.ID.Entry, next.ID.Entry)
		}
		last = next
	}
	if last.ID.Entry != 9 {
		t.Errorf("resumed at %d", last.ID.Entry)
	}
	r.wantLogged("deleted records before they were read")
}
