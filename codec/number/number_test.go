package number

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cqlflow/codec/locale"
)

func TestParseText(t *testing.T) {
	const misplaced, notNumber = "is not a number in locale", "is not a number"
	for name, cases := range map[string]map[string]string{
		"en_US": {
			"1,234,567.80": "123456780e-2", "-1,000E-2": "-1000e-2", " +15\t": "15e0", ".5": "5e-1", "5.": "5e0",
			"1.5f": "15e-1", "2e3D": "2e3", "0x1.8p1": "3e0", "-007": "-7e0",
			"1,5": misplaced, "1,0000": misplaced, "1234,567": misplaced, ",123": misplaced, "123,": misplaced,
			"1,,000": misplaced, "0,123": misplaced, "12,34,567": misplaced, "1,23,456,789": misplaced,
			"1.000,5": notNumber, "-": notNumber, ".": notNumber, "1E": notNumber, "1e+": notNumber, "--1": notNumber,
			"0x1F": notNumber, "0x1_0p1": notNumber, "1_000": notNumber, "nan": notNumber, "1 000": notNumber, "f": notNumber,
			"1e10001": ErrTooLarge.Error(), "1e-99999999999999999999": ErrTooLarge.Error(),
		},
		"de_DE": {"1.500": "1500e0", "1.500,25": "150025e-2", "2.5e2": "25e1", "1.5": misplaced, "0.125": misplaced, "1,000.5": notNumber},
		"fr_FR": {"1\u202f000,5": "10005e-1", "1\u00a0000": "1000e0", "1 000 000": "1000000e0", "1.5": "15e-1", "1 5": misplaced},
		"en_IN": {"1,23,45,678": "12345678e0", "1,234,567": "1234567e0", "123,45,678": misplaced, "1,23": misplaced},
	} {
		l, err := locale.Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		var d Decimal
		for text, want := range cases {
			err := d.ParseText([]byte(text), NewNotation(l))
			got := string(d.digits) + "e" + strconv.Itoa(d.exponent)
			if err != nil {
				got, _, _ = strings.Cut(err.Error(), " "+name)
			} else if d.negative {
				got = "-" + got
			}
			if got != want {
				t.Errorf("%q in %s gave %s, want %s", text, name, got, want)
			}
		}
	}
}

func parsed(t interface{ Fatal(...any) }, text string) *Decimal {
	var d Decimal
	if err := d.Parse([]byte(text)); err != nil {
		t.Fatal(text, err)
	}
	return &d
}

func TestFloat(t *testing.T) {
	for _, c := range []struct {
		text string
		bits int
		want float64
		err  error
	}{
		{"4.9E-324", 64, math.SmallestNonzeroFloat64, nil},
		{"5e-324", 64, math.SmallestNonzeroFloat64, nil},
		{"1.4E-45", 32, math.SmallestNonzeroFloat32, nil},
		{"3.4028235E38", 32, math.MaxFloat32, nil},
		{"0.500000000000000000000000", 32, 0.5, nil},
		{"-Infinity", 32, math.Inf(-1), nil},
		{"4e-324", 64, 0, errRounded},
		{"0.10000000000000001", 64, 0, errRounded},
		{"1e-400", 64, 0, errRange},
		{"1e309", 64, 0, errRange},
		{"3.5e38", 32, 0, errRange},
	} {
		if got, err := parsed(t, c.text).Float(c.bits); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s gave %v, %v; want %v, %v", c.text, got, err, c.want, c.err)
		}
	}
}

func TestEveryFloatSurvivesItsShortestText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for bits, f := range map[int]float64{32: float64(rapid.Float32().Draw(t, "float")), 64: rapid.Float64().Draw(t, "double")} {
			if got, err := parsed(t, strconv.FormatFloat(f, 'g', -1, bits)).Float(bits); got != f || err != nil {
				t.Fatalf("%v gave %v, %v", f, got, err)
			}
		}
	})
}

func TestIntegersAtEveryPowerOfTwo(t *testing.T) {
	for power := range uint(130) {
		for _, offset := range []int64{-1, 0, 1} {
			n := new(big.Int).Lsh(big.NewInt(1), power)
			n.Add(n, big.NewInt(offset))
			checkInteger(t, n)
			checkInteger(t, n.Neg(n))
		}
	}
}

func checkInteger(t *testing.T, n *big.Int) {
	d := parsed(t, n.String()+"00e-2")
	for _, bits := range []int{8, 16, 32, 64} {
		want, wantErr := strconv.ParseInt(n.String(), 10, bits)
		if got, err := d.Int(bits); (err == nil) != (wantErr == nil) || err == nil && got != want {
			t.Errorf("%s in %d bits gave %d, %v", n, bits, got, err)
		}
	}
	der, _ := asn1.Marshal(n) // after a tag and a length, DER has the same form
	if got, err := d.AppendInteger(nil); err != nil || !bytes.Equal(got, der[2:]) {
		t.Errorf("%s gave %x, %v; want %x", n, got, err, der[2:])
	}
}
