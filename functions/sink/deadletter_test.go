package sink

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"cqlflow/functions"
	"cqlflow/mapping"
)

func restored(t *testing.T, headers ...mapping.Header) ([]functions.Record, error) {
	broker := newFakeBroker(t, 0, 1)
	broker.publish(mapping.Message{Topic: "dlq", PublishTime: 1, Headers: headers})
	broker.assign()
	return RestoreDeadLetters(broker).Receive(t.Context())
}

func TestDeadLetterHeadersRoundTrip(t *testing.T) {
	first := functions.Record{
		Message: mapping.Message{Topic: "a/b@c", Partition: 3, PublishTime: someTime, ID: functions.MessageID{Ledger: 12, Entry: 34, Index: 5}},
		Applied: []string{"ks.a", `ks."B"`},
	}
	reason := "x" + strings.Repeat("é", maxReasonBytes)
	own := []mapping.Header{{Name: headerWriteTime, Value: []byte("1")}} // the producer's, which ours follows
	records, err := restored(t, append(own, deadLetterHeaders(&first, errors.New(reason), -42)...)...)
	if err != nil || records[0].Unreadable != nil {
		t.Fatal(err, records)
	}
	r := &records[0]
	want(t, "position", r.Position(), "a/b@c/3@12:34:5")
	want(t, "write time, publish time", [...]int64{r.WriteTime, r.PublishTime}, [...]int64{-42, someTime})
	want(t, "applied", fmt.Sprint(r.Applied), `[ks.a ks."B"]`)
	if got := DeadLetterReason(r); !utf8.ValidString(got) || len(got) > maxReasonBytes+3 || !strings.HasPrefix(got, reason[:maxReasonBytes-1]) {
		t.Errorf("the reason has %d bytes and ends %q", len(got), got[len(got)-8:])
	}
}

func TestForeignDeadLetters(t *testing.T) {
	good := deadLetterHeaders(&functions.Record{Message: mapping.Message{Topic: "in"}}, errors.New("why"), 1)
	for _, name := range []string{headerWriteTime, headerPublishTime, headerPublishTime, headerPosition} {
		records, err := restored(t, append(good, mapping.Header{Name: name, Value: []byte("?")})...)
		if err != nil || records[0].Unreadable == nil || !strings.Contains(records[0].Unreadable.Error(), name) || records[0].Topic != "dlq" {
			t.Errorf("a bad %s gave %v, %v", name, records, err)
		}
	}
	_, err := restored(t, append(good, mapping.Header{Name: functions.HeaderFormat, Value: []byte("2")})...)
	if err == nil || err.Error() != `dlq/0@0 is a dead letter of format "2", and this version reads format 1; upgrade cqlflow` {
		t.Errorf("a newer format gave %v", err)
	}
}
