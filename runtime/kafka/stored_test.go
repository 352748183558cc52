package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/runtime/config"
)

// A storedLetter is a record of the dead-letter topic. The file holds one that an earlier version wrote, so it
// must open for ever. It is never made again or edited. A new format adds a file beside it.
type storedLetter struct {
	Key, Value []byte
	Headers    [][2]string
	Timestamp  int64
}

type receiver struct {
	functions.Consumer
	records []functions.Record
}

func (r receiver) Receive(context.Context) ([]functions.Record, error) { return r.records, nil }

func TestStoredDeadLetter(t *testing.T) {
	var stored storedLetter
	data, err := os.ReadFile("testdata/deadletter-1.json")
	if err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatal(err)
	}
	record := &kgo.Record{Key: stored.Key, Value: stored.Value, Timestamp: time.UnixMilli(stored.Timestamp)}
	for _, h := range stored.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: h[0], Value: []byte(h[1])})
	}
	raw := config.Converter{Format: "bytes"}
	in, err := (&Client{cfg: &config.Config{Kafka: &config.Kafka{GroupID: "shop", Key: raw, Value: raw}}, log: slog.Default()}).newIntake(true)
	if err != nil {
		t.Fatal(err)
	}
	in.add(newPartition(topicPartition{"dead", 0}, topicID{}, 0, functions.NewLease(time.Now().Add(time.Hour))))
	records, err := in.admit(kgo.Fetches{{Topics: []kgo.FetchTopic{{Topic: "dead", Partitions: []kgo.FetchPartition{{Records: []*kgo.Record{record}}}}}}})
	if err == nil {
		err = in.decoder.decode(t.Context(), &records[0])
	}
	if err == nil {
		records, err = sink.RestoreDeadLetters(receiver{records: records}).Receive(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	r := &records[0]
	got := fmt.Sprintf("%s %q %s %s event %d published %d written %d applied %q: %s, %v; replayed as %s", r.Position(), r.Key.Data, r.Value.Data, r.Headers[0],
		r.EventTime, r.PublishTime, r.WriteTime, r.Applied, sink.DeadLetterReason(r), r.Unreadable, (&deadLetters{intake: in}).committer().group)
	const want = `orders/3@1842 "\x00\xff" {"qty":3000000000} {region eu} event 1718000000123 published 1718000000123 written 1718000000123004 ` +
		`applied ["shop.counts" "shop.\"Totals\""]: qty is out of range, <nil>; replayed as shop-dlq`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
