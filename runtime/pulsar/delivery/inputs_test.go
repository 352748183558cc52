package delivery

import (
	"strings"
	"testing"
)

func TestTheDeadLetterTopicIsNoInput(t *testing.T) {
	_, err := ParseInputs([]string{"orders", "persistent://public/default/orders-dlq"}, "", "orders-dlq")
	if err == nil || !strings.Contains(err.Error(), "both an input and the deadLetterTopic") {
		t.Errorf("naming it gave %v", err)
	}
	in, err := ParseInputs(nil, "orders.*", "orders-dlq")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"orders-eu": true, "orders-dlq": false, "orders-dlq-partition-1": false} {
		if topic, err := ParseTopic(name); err != nil || in.Matches(topic) != want {
			t.Errorf("%s: %v, want a match to be %t", name, err, want)
		}
	}
}
