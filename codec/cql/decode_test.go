package cql

import (
	"encoding/hex"
	"strings"
	"testing"

	"cqlflow/codec"
)

func unhex(text string) []byte {
	return append([]byte{}, builtIn(hex.DecodeString(strings.ReplaceAll(text, " ", "")))...)
}

func TestBytesAsJSON(t *testing.T) {
	for _, c := range []struct{ typ, data, want string }{
		{"text", "22 0a c3a9", `"\"\né"`},
		{"text", "", `""`},
		{"blob", "", `"0x"`},
		{"int", "", `""`},
		{"frozen<list<int>>", "", `""`},
		{"'PointType'", "01", `"0x01"`},
		{"tinyint", "80", `-128`},
		{"counter", "7fffffffffffffff", `9223372036854775807`},
		{"varint", "01 0000000000000001", `18446744073709551617`},
		{"decimal", "00000002 03e8", `10.00`},
		{"decimal", "00000003 ff", `-0.001`},
		{"decimal", "fffffffd 05", `5E3`},
		{"decimal", "7fffffff 05", `5E-2147483647`},
		{"float", "3dcccccd", `0.1`},
		{"float", "7fc00000", `"NaN"`},
		{"double", "fff0000000000000", `"-Infinity"`},
		{"timestamp", "0000019000c79c00", `"2024-06-10T06:13:20.000Z"`},
		{"timestamp", "7fffffffffffffff", `"+292278994-08-17T07:12:55.807Z"`},
		{"date", "00000000", `"-5877641-06-23"`},
		{"date", "7fffffff", `"1969-12-31"`},
		{"time", "0000000000000001", `"00:00:00.000000001"`},
		{"time", "ffffffffffffffff", `-1`},
		{"duration", "1c 06 08", `"1y2mo3d4ns"`},
		{"inet", "0a000001", `"10.0.0.1"`},
		{"tuple<int, int>", "00000004 00000001", `[1,null]`},
		{"frozen<addr>", "00000001 61", `{"street":"a","Zip":null}`},
		{"map<int, boolean>", "00000001 00000004 00000007 00000001 02", `{"7":true}`},
		{"map<frozen<list<text>>, text>", "00000001 00000009 00000001 00000001 61 00000000", `{"[\"a\"]":""}`},
		{"vector<smallint, 2>", "02 0001 02 fffe", `[1,-2]`},
	} {
		got, err := AppendJSON([]byte("~"), typeOf(c.typ), unhex(c.data))
		if string(got) != "~"+c.want || err != nil {
			t.Errorf("%s %s gave %s, %v; want %s", c.typ, c.data, got, err, c.want)
		}
	}
}

func TestDamagedBytesAreNotDecoded(t *testing.T) {
	for _, c := range []struct{ typ, data, want string }{
		{"int", "01", "these 1 bytes are not a valid int"},
		{"text", "ff", "not valid UTF-8"},
		{"decimal", "00000001", "not a valid decimal"},
		{"inet", "0102", "not a valid inet"},
		{"duration", "0000", "not a valid duration"},
		{"duration", "020100", "not a valid duration"},
		{"list<int>", "7fffffff", "not a valid list<int>"},
		{"list<int>", "ffffffff", "not a valid list<int>"},
		{"list<int>", "00000000 00", "not a valid list<int>"},
		{"list<int>", "00000001 00000005 00000001", "not a valid list<int>"},
		{"list<int>", "00000001 00000003 000001", "these 3 bytes are not a valid int"},
		{"map<int, int>", "00000001 ffffffff 00000004 00000001", "key is null"},
		{"vector<float, 2>", "00000000", "not a valid vector<float, 2>"},
		{"frozen<addr>", "ffffffff ffffffff ffffffff", "more than the 2 fields"},
	} {
		typ, data := typeOf(c.typ), unhex(c.data)
		out, jsonErr := AppendJSON([]byte("~"), typ, data)
		_, valueErr := new(Decoder).Decode(typ, data)
		for _, err := range []error{jsonErr, valueErr} {
			if err == nil || !strings.Contains(err.Error(), c.want) || string(out) != "~" {
				t.Errorf("%s %s gave %s, %v; want %q", c.typ, c.data, out, err, c.want)
			}
		}
	}
}

func TestKindsThatExpressionsSee(t *testing.T) {
	for _, c := range []struct {
		typ, data string
		want      codec.Kind
	}{
		{"int", "", codec.Null}, {"text", "", codec.String}, {"blob", "", codec.Bytes}, {"varint", "01", codec.Int},
		{"decimal", "00000000 01", codec.Number}, {"inet", "0a000001", codec.String}, {"date", "80000000", codec.Date},
		{"timestamp", "0000000000000000", codec.Instant}, {"tuple<int>", "", codec.List}, {"addr", "", codec.Object},
		{"map<int, int>", "00000000", codec.Object},
	} {
		if got, err := new(Decoder).Decode(typeOf(c.typ), unhex(c.data)); got.Kind != c.want || err != nil {
			t.Errorf("%s %s gave %s, %v; want %s", c.typ, c.data, got.Kind, err, c.want)
		}
	}
}
