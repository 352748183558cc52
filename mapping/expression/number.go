package expression

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"

	"cqlflow/codec"
)

// A number is any exact value that is not an int. It is a fraction so that round(a / b, 2) rounds
// once, from the true quotient. It is not changed once made.
type number struct {
	value *big.Rat
	scale int // decimal places to show at least, so that 1.50 + 1 is 2.50
}

// maxBits is codec.MaxDigits in binary, for each side of a fraction.
const maxBits = codec.MaxDigits*3322/1000 + 1

var (
	errTooManyDigits = fmt.Errorf("a number has more than %d digits", codec.MaxDigits)
	errZeroDivisor   = errors.New("division by zero")

	decimalPattern = regexp.MustCompile(`^[-+]?(?:\d+\.?(\d*)|\.(\d+))(?:[eE]([-+]?\d+))?$`)
)

// newNumber returns an int where that loses nothing, else a number.
func newNumber(value *big.Rat, scale int) (any, error) {
	if value.Num().BitLen() > maxBits || value.Denom().BitLen() > maxBits || scale > codec.MaxDigits {
		return nil, errTooManyDigits
	}
	if scale <= 0 && value.IsInt() && value.Num().IsInt64() {
		return int(value.Num().Int64()), nil
	}
	return number{value, max(scale, 0)}, nil
}

func parseNumber(text string) (any, error) {
	if len(text) > 2*codec.MaxDigits {
		return nil, errTooManyDigits
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n, nil
	}
	parts := decimalPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, fmt.Errorf("%s is not a number", describe(text))
	}
	exponent := 0
	if parts[3] != "" {
		var err error
		if exponent, err = strconv.Atoi(parts[3]); err != nil || exponent > codec.MaxDigits || exponent < -codec.MaxDigits {
			return nil, errTooManyDigits
		}
	}
	value, _ := new(big.Rat).SetString(text) // the pattern admits only what this reads
	return newNumber(value, len(parts[1])+len(parts[2])-exponent)
}

// numberOf converts a numeric value. A float stands for the shortest decimal that reads back as it.
func numberOf(v *codec.Value) (any, error) {
	switch v.Kind {
	case codec.Int:
		return int(v.Int), nil
	case codec.Number:
		return parseNumber(string(v.Bytes))
	case codec.Float32:
		return parseNumber(strconv.FormatFloat(v.Float(), 'g', -1, 32))
	case codec.Float64:
		return parseNumber(strconv.FormatFloat(v.Float(), 'g', -1, 64))
	}
	return nil, fmt.Errorf("a number is needed, not %s", v.Kind)
}

// Exact returns the value of a finite number of any kind.
func Exact(v *codec.Value) (*big.Rat, error) {
	x, err := numberOf(v)
	n, _ := asNumber(x)
	return n.value, err
}

func asNumber(x any) (number, bool) {
	if i, ok := x.(int); ok {
		return number{value: new(big.Rat).SetInt64(int64(i))}, true
	}
	n, ok := x.(number)
	return n, ok
}

// cost is the steps that an operation on n takes. Reducing a fraction is quadratic.
func (n number) cost() int {
	words := (n.value.Num().BitLen() + n.value.Denom().BitLen()) / 64
	return 4 + words*words/16 + n.scale/bytesPerStep
}

// text spells n as a JSON number, if it has a last digit.
func (n number) text() (string, error) {
	places, exact := n.value.FloatPrec()
	if !exact {
		return "", fmt.Errorf("%s has no exact decimal form; say how to round it with round(x, places)", n)
	}
	if places > codec.MaxDigits {
		return "", errTooManyDigits
	}
	return n.value.FloatString(max(places, n.scale)), nil
}

func (n number) String() string {
	if places, exact := n.value.FloatPrec(); exact {
		return Clip(n.value.FloatString(places))
	}
	return Clip(n.value.RatString())
}

// truncated drops the fraction of value.
func truncated(value *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(value.Num(), value.Denom()))
}

// computeInts is the common case of compute. It declines whatever might not fit an int.
func computeInts(operator string, a, b int) (result int, ok bool) {
	switch operator {
	case "+":
		return a + b, (a+b > a) == (b > 0)
	case "-":
		return a - b, (a-b < a) == (b > 0)
	case "*":
		return a * b, min(a, b) >= math.MinInt32 && max(a, b) <= math.MaxInt32
	case "%":
		if b != 0 {
			return a % b, true
		}
	}
	return 0, false
}

func compute(operator string, a, b number) (any, error) {
	result := new(big.Rat)
	switch operator {
	case "+":
		return newNumber(result.Add(a.value, b.value), max(a.scale, b.scale))
	case "-":
		return newNumber(result.Sub(a.value, b.value), max(a.scale, b.scale))
	case "*":
		return newNumber(result.Mul(a.value, b.value), a.scale+b.scale)
	case "**", "^":
		return power(a, b)
	}
	if b.value.Sign() == 0 {
		return nil, errZeroDivisor
	}
	result.Quo(a.value, b.value)
	if operator == "/" {
		return newNumber(result, a.scale-b.scale)
	}
	result.Mul(truncated(result), b.value)
	return newNumber(result.Sub(a.value, result), max(a.scale, b.scale))
}

func power(base, exponent number) (any, error) {
	if !exponent.value.IsInt() {
		return nil, fmt.Errorf("the power %s has no exact result; the exponent must be whole", exponent)
	}
	times := new(big.Int).Abs(exponent.value.Num())
	bits := max(base.value.Num().BitLen(), base.value.Denom().BitLen()) - 1
	if times.Cmp(big.NewInt(maxBits)) > 0 || bits*int(times.Int64()) > maxBits {
		return nil, errTooManyDigits
	}
	above, below := new(big.Int).Exp(base.value.Num(), times, nil), new(big.Int).Exp(base.value.Denom(), times, nil)
	if exponent.value.Sign() < 0 {
		above, below = below, above
	}
	if below.Sign() == 0 {
		return nil, errZeroDivisor
	}
	return newNumber(new(big.Rat).SetFrac(above, below), 0)
}

// round rounds to so many decimal places, halves away from zero. Negative places round to tens.
func round(n number, places int) (any, error) {
	if places > codec.MaxDigits || places < -codec.MaxDigits {
		return nil, errTooManyDigits
	}
	shift := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(places, -places))), nil))
	if places < 0 {
		shift.Inv(shift)
	}
	result := new(big.Rat).Mul(n.value, shift)
	result = truncated(result.Add(result, big.NewRat(int64(n.value.Sign()), 2)))
	return newNumber(result.Quo(result, shift), places)
}

// towards rounds to a whole number, up if direction is 1 and down if it is -1.
func towards(n number, direction int) (any, error) {
	result := truncated(n.value)
	if !n.value.IsInt() && n.value.Sign() == direction {
		result.Add(result, big.NewRat(int64(direction), 1))
	}
	return newNumber(result, 0)
}
