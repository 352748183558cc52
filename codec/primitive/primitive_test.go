package primitive

import (
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cqlflow/codec"
)

func TestSchemas(t *testing.T) {
	tests := []struct {
		schema  codec.Schema
		payload string
		want    codec.Value
		err     string
	}{
		{Bool, "01", codec.Value{Kind: codec.Bool, Int: 1}, ""},
		{Bool, "00", codec.Value{Kind: codec.Bool}, ""},
		{Int8, "fe", codec.Value{Kind: codec.Int, Int: -2}, ""},
		{Int16, "8001", codec.Value{Kind: codec.Int, Int: -32767}, ""},
		{Int32, "00000102", codec.Value{Kind: codec.Int, Int: 258}, ""},
		{Int64, "8000000000000000", codec.Value{Kind: codec.Int, Int: math.MinInt64}, ""},
		{Float32, "3fc00000", codec.NewFloat(codec.Float32, 1.5), ""},
		{Float64, "c004000000000000", codec.NewFloat(codec.Float64, -2.5), ""},
		{EpochMillis, "ffffffffffffffff", codec.Value{Kind: codec.Instant, Int: -1, Nanos: 999e6}, ""},
		{Instant, "000000006553f10000000005", codec.Value{Kind: codec.Instant, Int: 1700000000, Nanos: 5}, ""},
		{LocalDate, "0000000000004d46", codec.Value{Kind: codec.Date, Int: 19782}, ""},
		{LocalTime, "00000362d417ae04", codec.Value{Kind: codec.Time, Int: 3723e9 + 4}, ""},
		{LocalDateTime, "0000000000004d4600000362d417ae04", codec.Value{Kind: codec.LocalDateTime, Int: 1709168523, Nanos: 4}, ""},
		{schema: Int32, payload: "", err: "of length 4, but the payload has length 0"},
		{schema: Int32, payload: "0000000000000001", err: "has length 8"},
		{schema: Instant, payload: "00000000000000003b9aca00", err: "not a fraction of a second"},
		{schema: LocalTime, payload: "00004e94914f0000", err: "not a time of day"},
		{schema: LocalDateTime, payload: "7fffffffffffffff0000000000000000", err: "out of range"},
	}
	for _, tc := range tests {
		data, _ := hex.DecodeString(tc.payload)
		got, err := tc.schema.NewReader(codec.Selection{Whole: true}).Read(data)
		if tc.err != "" {
			if err == nil || !strings.Contains(err.Error(), tc.err) {
				t.Errorf("%s: error %v, want %q", tc.payload, err, tc.err)
			}
		} else if err != nil || !reflect.DeepEqual(got.Whole, tc.want) {
			t.Errorf("%s: got %+v, %v; want %+v", tc.payload, got, err, tc.want)
		}
	}
}

func TestPrimitiveHasNoFields(t *testing.T) {
	_, err := Int8.NewReader(codec.Selection{Fields: []string{"a"}}).Read([]byte{1})
	if err == nil || !strings.Contains(err.Error(), "an 8-bit integer, which has no fields") {
		t.Errorf("got %v", err)
	}
}

func TestDecimal(t *testing.T) {
	tests := []struct {
		unscaled string
		scale    int64
		want     string
	}{
		{"0096", 2, "1.50"},
		{"ff", 3, "-0.001"},
		{"00", 2, "0.00"},
		{"0f", -2, "15E+2"},
		{"0f", 42, "0." + strings.Repeat("0", 40) + "15"},
		{"f1", 43, "-15E-43"},
		{"01", 10000, "1E-10000"},
		{"8000000000000000", 0, "-9223372036854775808"},
		{"008000000000000000", 19, "0.9223372036854775808"},
		{"ffffffffffffffffffffffffffffff6a", 1, "-15.0"},
		{"00c097ce7bc90715b34b9f1000000000", 0, "1" + strings.Repeat("0", 36)},
		{"", 0, "the number has no bytes"},
		{"01", 10001, "the scale 10001 is beyond the limit of 10000"},
		{strings.Repeat("7f", 4200), 0, errTooLong.Error()},
		{strings.Repeat("7f", 1<<20), 0, errTooLong.Error()},
	}
	for _, tc := range tests {
		unscaled, _ := hex.DecodeString(tc.unscaled)
		v, err := new(Arena).Decimal(unscaled, tc.scale)
		got := string(v.Bytes)
		if err != nil {
			got = err.Error()
		}
		if got != tc.want {
			t.Errorf("%.40s scale %d: got %.60s, want %s", tc.unscaled, tc.scale, got, tc.want)
		}
	}
}

func TestDecimalAgreesWithBigRat(t *testing.T) {
	var a Arena
	rapid.Check(t, func(t *rapid.T) {
		unscaled := rapid.SliceOfN(rapid.Byte(), 1, 60).Draw(t, "unscaled")
		scale := rapid.IntRange(0, maxPadding).Draw(t, "scale")
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		want := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
		a.Reset()
		if got, err := a.Decimal(unscaled, int64(scale)); err != nil || string(got.Bytes) != want {
			t.Fatalf("got %s, %v; want %s", got.Bytes, err, want)
		}
	})
}

func TestMarkNumber(t *testing.T) {
	for text, want := range map[string]codec.Kind{
		"1.50": codec.Number, "-1E+3": codec.Number,
		"": codec.String, "+1": codec.String, "1 0": codec.String, "01": codec.String, "[1]": codec.String, "1,5": codec.String,
	} {
		v := codec.Value{Kind: codec.String, Bytes: []byte(text)}
		if MarkNumber(&v); v.Kind != want {
			t.Errorf("%q is %v, want %v", text, v.Kind, want)
		}
	}
}

func TestArenaKeepsWhatItHandedOut(t *testing.T) {
	var a Arena
	for range 2 {
		a.Reset()
		var lists [3][]codec.Value
		for i := range 3 * keptValues {
			list, err := a.Grow(lists[i%3], 1)
			if err != nil || list[len(list)-1].Kind != codec.Absent {
				t.Fatalf("value %d is not fresh: %v", i, err)
			}
			list[len(list)-1], lists[i%3] = codec.Value{Kind: codec.Int, Int: int64(i)}, list
		}
		for i := range 3 * keptValues {
			if got := lists[i%3][i/3].Int; got != int64(i) {
				t.Fatalf("value %d became %d", i, got)
			}
		}
	}
	if _, err := a.Grow(nil, math.MaxInt64); !errors.Is(err, ErrTooMany) {
		t.Errorf("got %v, want %v", err, ErrTooMany)
	}
}

func FuzzSchemas(f *testing.F) {
	f.Add([]byte("12345678"))
	f.Add(make([]byte, 16))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, s := range []codec.Schema{Bool, Int16, Float32, EpochMillis, Instant, LocalTime, LocalDateTime} {
			got, err := s.NewReader(codec.Selection{Whole: true}).Read(data)
			if err == nil && (got.Whole.Kind == codec.Absent || got.Whole.Nanos < 0 || got.Whole.Nanos >= 1e9) {
				t.Errorf("%x gave %+v", data, got.Whole)
			}
		}
	})
}

func BenchmarkDecimal128(b *testing.B) {
	unscaled, _ := hex.DecodeString("00c097ce7bc90715b34b9f1000000000")
	var a Arena
	b.ReportAllocs()
	for b.Loop() {
		a.Reset()
		if _, err := a.Decimal(unscaled, 10); err != nil {
			b.Fatal(err)
		}
	}
}
