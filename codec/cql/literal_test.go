package cql

import (
	"encoding/hex"
	"testing"

	"pgregory.net/rapid"
)

func TestLiteralsOfBytesNoEncoderMakes(t *testing.T) {
	for _, c := range []struct{ typ, data, want string }{
		{"int", "", "blobAsint(0x)"},
		{"tuple<int, int>", "0000000400000001", "(1, null)"},
		{"'PointType'", "01", "0x01"},
		{"int", "01", ""},
		{"decimal", "00000001", ""},
		{"inet", "0102", ""},
		{"duration", "0000", ""},
		{"duration", "020100", ""}, // of mixed signs
		{"list<int>", "7fffffff", ""},
		{"list<int>", "ffffffff", ""},
		{"list<int>", "0000000000", ""},
		{"vector<text, 1>", "0561", ""},
	} {
		got, err := AppendLiteral(nil, typeOf(c.typ), builtIn(hex.DecodeString(c.data)))
		if string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s %s gave %s, %v; want %q", c.typ, c.data, got, err, c.want)
		}
	}
}

func TestAnyBytesGiveALiteralOrAnError(t *testing.T) {
	types := []string{"decimal", "duration", "timestamp", "date", "map<text, frozen<visit>>", "vector<varint, 2>"}
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOf(rapid.SampledFrom([]byte{0, 0, 0, 1, 4, 0x7f, 0x80, 0xff})).Draw(t, "data")
		for _, typ := range types {
			if got, err := AppendLiteral(nil, typeOf(typ), data); (err == nil) != (len(got) > 0) {
				t.Fatalf("%s gave %q, %v", typ, got, err)
			}
		}
	})
}
