package pulsar

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

func TestKeyFlagsOfABatchedMessageBecomeAProperty(t *testing.T) {
	key := func(text string) []byte { return protowire.AppendString([]byte{2<<3 | 2}, text) }
	for name, c := range map[string]struct {
		wire []byte
		want string
	}{
		"no key":     {nil, ""},
		"text key":   {key("k"), ""},
		"empty key":  {key(""), flagEmptyKey},
		"binary key": {append(key("AA=="), 6<<3, 1), flagBase64Key},
	} {
		m := wireMessage{wireType("SingleMessageMetadata").New()}
		if err := proto.Unmarshal(append(c.wire, 3<<3, 0), m.Interface()); err != nil {
			t.Fatal(err)
		}
		got := ""
		if properties := m.list("properties"); properties.Len() > 0 {
			got = wireMessage{properties.Get(0).Message()}.get("value").String()
		}
		if got != c.want {
			t.Errorf("%s: flags %q, want %q", name, got, c.want)
		}
	}
}

func TestBrokerURLs(t *testing.T) {
	for serviceURL, want := range map[string]string{
		"pulsar://a":             "[pulsar://a:6650]",
		"pulsar+ssl://a,b:7000/": "[pulsar+ssl://a:6651 pulsar+ssl://b:7000]",
		"pulsar://[::1]":         "[pulsar://[::1]:6650]",
	} {
		if got := fmt.Sprint(brokerURLs(serviceURL)); got != want {
			t.Errorf("%s: got %s, want %s", serviceURL, got, want)
		}
	}
}
