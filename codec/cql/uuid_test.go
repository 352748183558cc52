package cql

import (
	"strings"
	"testing"
	"time"

	"cqlflow/codec"
)

func TestUUIDs(t *testing.T) {
	settings{}.check(t, []conversion{
		{of(codec.Bytes, "0123456789abcdef"), "uuid", "30313233-3435-3637-3839-616263646566"},
		{of(codec.Bytes, "0123456789abcdef"), "timeuuid", "!is a version 3 UUID"},
		{of(codec.Bytes, "0123"), "uuid", "!has 4 bytes"},
		{str("3f2b8c1e-7a4d-4e6f-9b0a-5c1d2e3f4a5g"), "uuid", "!neither a UUID"},
		{doc(`12345`), "uuid", "!neither a UUID"},
		{str("12345"), "uuid", "!neither a UUID"},
		{str("1500-01-01"), "timeuuid", "!outside the years"},
		{str("5300-01-01"), "timeuuid", "!outside the years"},
	})
}

func TestTimesBecomeDistinctTimeUUIDs(t *testing.T) {
	encode := builtIn(NewEncoder(typeOf("timeuuid"), DefaultFormats()))
	seen := map[string]bool{}
	// The example in appendix A.1 of RFC 9562.
	for _, v := range []codec.Value{str("2022-02-22T19:22:22Z"), long(1645557742000), doc(`1645557742000`), count(codec.Instant, 1645557742)} {
		id, _, err := encode(nil, &v)
		if err != nil {
			t.Fatal(err)
		}
		text := string(appendUUIDText(nil, id))
		if !strings.HasPrefix(text, "c232ab00-9414-11ec-") || id[8]>>6 != 2 || seen[text] {
			t.Errorf("%s gave %s", describe(&v), text)
		}
		seen[text] = true
	}
}

func TestNewTimeUUIDRises(t *testing.T) {
	last := uuidTicks(time.Now()) - 1
	for range 1000 {
		id := NewTimeUUID()
		if ticksOf(id[:]) <= last || uuidVersion(id[:]) != 1 {
			t.Fatalf("%x does not follow time %d", id, last)
		}
		last = ticksOf(id[:])
	}
}
