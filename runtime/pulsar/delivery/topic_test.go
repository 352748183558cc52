package delivery

import "testing"

func TestParseTopic(t *testing.T) {
	const prefix = "persistent://public/default/"
	for name, want := range map[string]Topic{
		"a":                           {prefix + "a", prefix + "a", "a", "public/default", 0},
		"t/n/a-partition-12":          {"persistent://t/n/a-partition-12", "persistent://t/n/a", "a", "t/n", 12},
		prefix + "a-partition-key":    {prefix + "a-partition-key", prefix + "a-partition-key", "a-partition-key", "public/default", 0},
		"a-partition-key-partition-1": {prefix + "a-partition-key-partition-1", prefix + "a-partition-key", "a-partition-key", "public/default", 1},
		"":                            {},
		"n/a":                         {},
		"t//a":                        {},
		"persistent://a":              {},
		"non-persistent://t/n/a":      {},
	} {
		if got, err := ParseTopic(name); got != want || (err != nil) != (want == Topic{}) {
			t.Errorf("%q: got %+v, %v", name, got, err)
		}
	}
}

func TestPattern(t *testing.T) {
	for _, c := range []struct {
		pattern, topic string
		want           bool
	}{
		{"orders-.*", "orders-eu-partition-3", true},
		{"orders", "orders-eu", false},
		{"a|b", "ab", false},
		{"orders-.*", "t/n/orders-eu", false},
		{"^persistent://t/n/[^/]+$", "t/n/a", true},
		{".*", "__change_events", false},
	} {
		pattern, err := ParsePattern(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if topic, _ := ParseTopic(c.topic); pattern.Matches(topic) != c.want {
			t.Errorf("%q matches %q: want %v", c.pattern, c.topic, c.want)
		}
	}
	for _, text := range []string{"(", "persistent://t/.*/a", "non-persistent://t/n/.*"} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
