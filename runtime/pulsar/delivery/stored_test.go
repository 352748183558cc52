package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

type receiver struct {
	functions.Consumer
	rig *rig
}

func (r receiver) Receive(context.Context) ([]functions.Record, error) { return r.rig.atHand(), nil }

// restoreStored replays a message of the dead-letter topic, after an edit of its file. The files hold what an earlier
// version wrote, so they must open for ever. They are never made again or edited. A new format adds files beside them.
func restoreStored(t *testing.T, name string, edit ...string) *functions.Record {
	var stored struct {
		Key, OrderingKey string
		Base64Key        bool
		Payload          []byte
		Properties       map[string]string
		EventTime        int64
	}
	data, err := os.ReadFile("testdata/" + name)
	if err != nil || json.Unmarshal([]byte(strings.NewReplacer(edit...).Replace(string(data))), &stored) != nil {
		t.Fatal(name, err)
	}
	entry := batch(0, 1, stored.Payload)
	m := &entry[0]
	m.Key, m.Base64Key, m.OrderingKey, m.EventTime = []byte(stored.Key), stored.Base64Key, stored.OrderingKey, stored.EventTime
	for name, value := range stored.Properties {
		m.Properties = append(m.Properties, mapping.Header{Name: name, Value: []byte(value)})
	}
	r := opened(Options{Ordered: true, DeadLetters: true})
	r.p.Add(entry)
	records, err := sink.RestoreDeadLetters(receiver{rig: r}).Receive(t.Context())
	if err != nil || len(records) != 1 {
		t.Fatal(records, err)
	}
	return &records[0]
}

func TestStoredDeadLetter(t *testing.T) {
	r := restoreStored(t, "deadletter-1.json")
	if r.Unreadable != nil {
		t.Fatal(r.Unreadable)
	}
	value, err := r.Value.Schema.NewReader(codec.Selection{Fields: []string{"qty"}}).Read(r.Value.Data)
	if err != nil {
		t.Fatal(err)
	}
	info := r.Original.(*Message).Schema.Info
	got := fmt.Sprintf("%s %q qty %d of %s %v event %d published %d written %d applied %q: %s", r.Position(), r.Key.Data, value.Fields[0].Int,
		info.Name, info.Properties, r.EventTime, r.PublishTime, r.WriteTime, r.Applied, sink.DeadLetterReason(r))
	const want = `orders/3@12:34:5 "\x00\xff" qty 3000000000 of orders map[owner:shop] event 1718000000123 published 1718000000456 ` +
		`written 1718000000123004 applied ["shop.counts"]: qty is out of range`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestStoredDeadLettersThatCannotBeRead(t *testing.T) {
	for want, r := range map[string]*functions.Record{
		"the broker no longer has the message's schema": restoreStored(t, "deadletter-1-lost-schema.json"),
		"cqlflow-schema has version 99":                 restoreStored(t, "deadletter-1.json", `version\":1`, `version\":99`),
	} {
		if r.Unreadable == nil || !strings.Contains(r.Unreadable.Error(), want) || r.Position() != "orders/3@12:34:5" {
			t.Errorf("%s gave %v, want %q", r.Position(), r.Unreadable, want)
		}
	}
}
