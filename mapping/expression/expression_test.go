package expression

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
	"cqlflow/codec/temporal"
)

// evaluate runs text in Berlin over one message, and gives the result as JSON or the error.
func evaluate(t interface{ Fatal(...any) }, text string) string {
	value, err := json.Parse([]byte(`{"price":19.99,"qty":3,"big":9007199254740993,"name":"Zoë Ng","none":null,
		"items":[{"p":0.1,"n":2},{"p":0.2,"n":1}],"tags":["b","a","b"],"text":"2024-02-29T23:30:00Z","millis":1709249400000}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, v := range map[string]codec.Value{
		"single": codec.NewFloat(codec.Float32, float64(float32(0.1))), "double": codec.NewFloat(codec.Float64, 0.2),
		"nan": codec.NewFloat(codec.Float64, math.NaN()), "at": {Kind: codec.Instant, Int: 1709249400, Nanos: 5e6},
		"day": {Kind: codec.Date, Int: 19782}, "wall": {Kind: codec.LocalDateTime, Int: 1709249400},
		"state": {Kind: codec.Enum, Bytes: []byte("PAID"), Int: 2},
	} {
		v.Name = []byte(name)
		value.Items = append(value.Items, v)
	}
	formats := *cql.DefaultFormats()
	if formats.Zone, err = temporal.ParseZone("Europe/Berlin"); err != nil {
		t.Fatal(err)
	}
	program, err := Compile(text, Options{Formats: &formats, Bind: func(r Reference) (Lookup, error) {
		v := &value
		if r.Path != "" {
			if v = value.Member(r.Path); v == nil {
				v = &codec.Value{}
			}
		}
		return func() (*codec.Value, error) { return v, nil }, nil
	}})
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		return fmt.Sprintf("refused at %d: %v", syntax.Offset, syntax)
	}
	result, err := program.Value()
	if err != nil {
		return "error: " + err.Error()
	}
	out, err := json.Append(nil, result)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// Each line is an expression and its result. One that ends in ... is the start of the result.
const cases = `
0.1 + 0.2                                   => 0.3
0.1 + 0.2 == 0.3                            => true
value.price * value.qty                     => 59.97
1.50 + 1                                    => 2.50
'é' + string(0.123456789012345678901_234)   => "é0.123456789012345678901234"
9223372036854775807 + 1                     => 9223372036854775808
-(-9223372036854775807 - 1)                 => 9223372036854775808
4294967296 * 4294967296                     => 18446744073709551616
value.big == 9007199254740992               => false
value.big > 9007199254740992.0              => true
value.big in [9007199254740992.0, 'x']      => false
value.single + value.double                 => 0.3
value.nan + 1                               => error: "NaN" is not a number
7 / 2                                       => 3.5
6 / 3                                       => 2
1 / 3 * 3                                   => 1
1 / 3                                       => error: 1/3 has no exact decimal form; say how to round it with round(x, places)
string(2 / 3)                               => error: 2/3 has no exact...
1 / 0                                       => error: division by zero
1 % 0                                       => error: division by zero
[-7 % 3, 5.5 % 2]                           => [-1,1.5]
[2 ** 70, 2 ^ -2]                           => [1180591620717411303424,0.25]
2 ** 0.5                                    => error: the power 0.5 has no exact result...
[round(2 / 3, 2), round(1.005, 2), round(-2.5), round(1250, -2), round(1, 1)] => [0.67,1.01,-3,1300,1.0]
[floor(-1.5), ceil(-1.5), floor(1.5), ceil(1.5), ceil(2.0), abs(-0.10)] => [-2,-1,1,2,2,0.10]
[int('12'), int(2.0), float('1e-2'), int(value.big)] => [12,2,0.01,9007199254740993]
int(2.7)                                    => error: int() would drop the fraction of 2.7...
float('1/2')                                => error: "1/2" is not a number
[min(2, 1.5, [3]), max(value.big, 9007199254740992.0, nil), max('a', 'b')] => [1.5,9007199254740993,"b"]
sum(value.items, .p * .n)                   => 0.4
[sum([]), sum([0.1, nil, 0.2]), mean([1, 2]), mean([])] => [0,0.3,1.5,null]
reduce(value.items, #acc + #.p, 0)          => 0.3
[1 < 2 < 3, 2 <= 2.0, 2 >= 3, 'a' > 'B', 1 != '1'] => [true,true,false,true,true]
value.name > 1                              => error: cannot compare "Zoë Ng" with 1...
value.name + 1                              => error: cannot compute "Zoë Ng" + 1...
[value.none * 2, upper(value.none), map(value.none, #), value.none > 1, !value.none] => [null,null,null,false,true]
value.gone + 1                              => error: value.gone is missing
[value.gone ?? 1, value?.gone, (value.gone * 2) ?? 3, get(value.tags, 9)] => [1,null,3,null]
value.items[2]                              => error: item 2 is missing
map(value.items, .gone)                     => error: the member "gone" is missing
map(value.items, #?.gone)                   => [null,null]
[value.items[-1].p, value['na' + 'me'], 'qty' in value, 'x' not in value.tags] => [0.2,"Zoë Ng",true,true]
value.state == 'PAID' ? 'yes' : 'no'        => "yes"
if value.qty > 5 { 1 } else { 2 }           => 2
value.qty ? 1 : 2                           => error: 3 is neither true nor false
let n = value.qty; {z: n, a: [n + 1]}       => {"z":3,"a":[4]}
[{a: [1]} == {a: [1.0]}, {a: 1} == {b: 1}, [1] == [1, 2]] => [true,false,false]
[len(value.name), value.name[:indexOf(value.name, ' ')], value.tags[-2:]] => [6,"Zoë",["a","b"]]
value.name | lower() | split(' ') | join('-') => "zoë-ng"
[value.name matches '^Z', value.name contains 'ë', value.none startsWith 'a'] => [true,true,false]
[sort(uniq(value.tags)), sort([10, 9.5], 'desc'), concat(1..2, nil, [3]), reverse(take(value.tags, 2))] => [["a","b"],[10,9.5],[1,2,3],["a","b"]]
[first(value.items).n, last([]), keys(value.items[0]), values(value.items[1])] => [2,null,["p","n"],[0.2,1]]
[count(value.items, .n > 1), all(value.tags, # != ''), filter(value.items, .n == 1), findIndex(value.tags, # == 'a')] => [1,true,[{"p":0.2,"n":1}],1]
[fromJSON('{"a":1.10}').a + 1, toJSON(value.items[0]), upper(fromBase64(toBase64('a')))] => [2.10,"{\"p\":0.1,\"n\":2}","A"]
upper(value.qty)                            => error: upper() needs text, not 3
strftime(value.at, '%F %T.%L')              => "2024-03-01 00:30:00.005"
[strftime(value.text, '%d'), strftime(value.millis, '%d'), strftime(value.millis - 3600000, '%d')] => ["01","01","29"]
[strftime(value.day, '%F %H'), strftime(value.wall, '%F %H'), string(value.day)] => ["2024-02-29 00","2024-02-29 23","2024-02-29"]
strftime(true, '%F')                        => error: true is not a time
[value.at > '2024-01-01', string(value.at - date(value.text)), string(value.text + duration('1h'))] => [true,"5ms","2024-03-01T01:30:00+01:00"]
strftime(date('01/02/24', '02/01/06', 'UTC'), '%F %H') => "2024-02-01 01"
1 + price                                   => refused at 4: unknown name price...
'é' + median([1])                           => refused at 7: median() is not available...
$env                                        => refused at 0: unknown name $env...
now() > value.at                            => refused at 0: now() makes a UUID...
value.name.Len()                            => refused at 11: values have no methods...
strftime(value.at, '%Q')                    => refused at 19: strftime cannot use the pattern...
value.name matches '('                      => refused at 19: error parsing regexp...
round()                                     => refused at 0: round() needs more arguments
abs(1, 2)                                   => refused at 0: abs() has too many arguments
99999999999999999999                        => refused at 19: an integer literal must fit 64 bits...
10 ** 1000000000                            => error: a number has more than 10000 digits
float('1e999999999')                        => error: a number has more than 10000 digits
reduce(1..100, #acc * #acc, 3)              => error: a number has more than 10000 digits
0..9223372036854775807                      => error: the expression takes more than...
let a = 1..2000; count(a, any(a, any(a, false))) => error: the expression takes more than...
reduce(1..100, #acc + #acc, 'x')            => error: the expression takes more than...
reduce(1..60, [#acc, #acc], 1)              => error: the expression takes more than...
reduce(1..60, ({a: #acc, b: #acc}), 1)      => error: the expression takes more than...
reduce(1..200, [#acc], 1)                   => error: the result is nested more than 100 levels deep
repeat('abcdefgh', 999999)                  => error: repeat(): the expression takes more than...`

func TestExpressions(t *testing.T) {
	for line := range strings.SplitSeq(cases[1:], "\n") {
		text, want, _ := strings.Cut(line, " => ")
		got := evaluate(t, strings.TrimSpace(text))
		if start, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, start)) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestOversizedExpressions(t *testing.T) {
	doubling := "1"
	for range 40 {
		doubling = "0 < (" + doubling + ") < 2"
	}
	for _, text := range []string{doubling, strings.Repeat("1+", maxNodes) + "1", strings.Repeat(" ", maxLength) + "1"} {
		if got := evaluate(t, text); !strings.HasPrefix(got, "refused") {
			t.Errorf("%.40s gave %s", text, got)
		}
	}
}

func TestIntegersNeverWrap(t *testing.T) {
	operations := map[string]func(z, x, y *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul}
	edges := []int64{math.MinInt64, math.MinInt64 + 1, math.MinInt32 - 1, math.MinInt32, -1, 0, 1, math.MaxInt32, 1 << 32, math.MaxInt64}
	for operator, operation := range operations {
		for _, a := range edges {
			for _, b := range edges {
				text := fmt.Sprintf("int('%d') %s int('%d')", a, operator, b)
				if got, want := evaluate(t, text), operation(new(big.Int), big.NewInt(a), big.NewInt(b)); got != want.String() {
					t.Errorf("%s is %s, want %s", text, got, want)
				}
			}
		}
	}
}
