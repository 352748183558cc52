package json

import (
	"fmt"
	"math"
	"testing"

	"cqlflow/codec"
)

func TestAppend(t *testing.T) {
	cycle := make([]codec.Value, 1)
	cycle[0] = codec.Value{Kind: codec.List, Items: cycle}
	for _, c := range []struct {
		value codec.Value
		want  string
	}{
		{codec.Value{Kind: codec.Int, Int: math.MinInt64}, `-9223372036854775808`},
		{codec.NewFloat(codec.Float64, 42), `42.0`},
		{codec.NewFloat(codec.Float64, math.Copysign(0, -1)), `-0.0`},
		{codec.NewFloat(codec.Float64, 9999999), `9999999.0`},
		{codec.NewFloat(codec.Float64, 1e7), `1.0E7`},
		{codec.NewFloat(codec.Float64, 0.001), `0.001`},
		{codec.NewFloat(codec.Float64, -0.00012), `-1.2E-4`},
		{codec.NewFloat(codec.Float64, 1e100), `1.0E100`},
		{codec.NewFloat(codec.Float64, math.SmallestNonzeroFloat64), `4.9E-324`},
		{codec.NewFloat(codec.Float64, math.Inf(-1)), `"-Infinity"`},
		{codec.NewFloat(codec.Float32, float64(float32(0.1))), `0.1`},
		{codec.NewFloat(codec.Float32, math.MaxFloat32), `3.4028235E38`},
		{codec.Value{Kind: codec.Enum, Bytes: []byte("RED"), Int: 2}, `"RED"`},
		{codec.Value{Kind: codec.Bytes, Bytes: []byte{0xca, 0xfe}}, `"yv4="`},
		{codec.Value{Kind: codec.Instant, Int: 1623745845, Nanos: 120_000}, `"2021-06-15T08:30:45.000120Z"`},
		{codec.Value{Kind: codec.LocalDateTime}, `"1970-01-01T00:00:00"`},
		{codec.Value{Kind: codec.Date, Int: 2932897}, `"+10000-01-01"`},
		{codec.Value{Kind: codec.Date, Int: -719529}, `"-0001-12-31"`},
		{codec.Value{Kind: codec.Time, Int: 1}, `"00:00:00.000000001"`},
		{codec.Value{Kind: codec.Duration}, `"0s"`},
		{codec.Value{Kind: codec.Duration, Months: 14, Days: 3, Int: 3723004005006}, `"1y2mo3d1h2m3s4ms5us6ns"`},
		{codec.Value{Kind: codec.Duration, Int: math.MinInt64}, `"-2562047h47m16s854ms775us808ns"`},
		{codec.Value{Kind: codec.Object, Items: []codec.Value{{Name: []byte("a")}, {Kind: codec.Null, Name: []byte(`"`)}}}, `{"\"":null}`},

		{codec.Value{Kind: codec.Duration, Months: 1, Days: -1}, "!same sign"},
		{codec.Value{Kind: codec.Time, Int: -1}, "!out of range"},
		{codec.Value{Kind: codec.Date, Int: math.MaxInt64}, "!out of range"},
		{codec.Value{Kind: codec.Instant, Int: math.MinInt64}, "!out of range"},
		{codec.Value{Kind: codec.Raw, Bytes: []byte{0xff}}, "!not valid UTF-8"},
		{codec.Value{}, "!no JSON form"},
		{cycle[0], "!nested more than"},
	} {
		got, err := Append(nil, &c.value)
		check(t, fmt.Sprint(c.value.Kind), string(got), err, c.want)
	}
}
