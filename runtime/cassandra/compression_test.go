package cassandra

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestLZ4RoundTrip(t *testing.T) {
	noise, text := make([]byte, 100_000), bytes.Repeat([]byte("row "), 25_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	for _, data := range [][]byte{{}, {7}, noise[:13], noise, text} {
		frame, err := lz4Frames{}.Encode(data)
		if err != nil || len(frame) < 5 || bytes.Equal(data, text) && len(frame) > 1000 {
			t.Fatalf("%d bytes gave a frame of %d, %v", len(data), len(frame), err)
		}
		if got, err := (lz4Frames{}).Decode(frame); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d, %v", len(data), len(got), err)
		}
	}
}

func TestLZ4Decode(t *testing.T) {
	if got, err := (lz4Frames{}).Decode([]byte("\x00\x00\x00\x03\x30abc")); err != nil || string(got) != "abc" {
		t.Errorf("got %q, %v", got, err)
	}
	for name, frame := range map[string]string{
		"no length": "\x00\x00", "too long": "\x7f\x00\x00\x00\x00", "a cut block": "\x00\x00\x00\x03\x30a",
		"more than it says": "\x00\x00\x00\x02\x30abc", "less than it says": "\x00\x00\x00\x04\x30abc",
	} {
		if got, err := (lz4Frames{}).Decode([]byte(frame)); err == nil {
			t.Errorf("%s gave %q", name, got)
		}
	}
}
