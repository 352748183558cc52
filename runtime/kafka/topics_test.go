package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestPatternMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, topic string
		want           bool
	}{
		{"a|b", "b", true}, {"a|b", "ab", false}, {"orders", "orders2", false}, {".*", "_mine", true},
		{".*", "dead", false}, {".*", "__consumer_offsets", false}, {".*", "_schemas", false}, {".*", "_confluent-metrics", false},
	} {
		s, err := newSubscription(nil, c.pattern, "dead")
		if err != nil || s.matches(&kmsg.MetadataResponseTopic{Topic: &c.topic}) != c.want {
			t.Errorf("%+v: wrong, or %v", c, err)
		}
	}
}

func TestDeadLetterTopicIsNoInput(t *testing.T) {
	if _, err := newSubscription([]string{"dead"}, "", "dead"); err == nil {
		t.Error("subscribed to the dead-letter topic")
	}
}
