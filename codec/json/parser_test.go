package json

import (
	"bytes"
	stdjson "encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"cqlflow/codec"
)

func render(t *testing.T, v *codec.Value) string {
	t.Helper()
	if v.Kind == codec.Absent {
		return "absent"
	}
	text, err := Append(nil, v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// check compares a result with want, which is "!" and part of the message if an error is wanted.
func check(t *testing.T, input, got string, err error, want string) {
	t.Helper()
	message, wantError := strings.CutPrefix(want, "!")
	if wantError && (err == nil || !strings.Contains(err.Error(), message)) || !wantError && (err != nil || got != want) {
		t.Errorf("%.200q\n got %.200s, %v\nwant %.200s", input, got, err, want)
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestParse(t *testing.T) {
	for _, c := range [][2]string{
		{"\ufeff \r\n{ \"a\" : [ 1 , {} , [ ] ] , \"b\":null}\r\n", `{"a":[1,{},[]],"b":null}`},
		{`[100.0,-0,1E+2,0.1e-7,123456789012345678901234567890]`, `[100.0,-0,1E+2,0.1e-7,123456789012345678901234567890]`},
		{`"\u00e9\ud83d\uDE80\/\"\\\b\f\n\r\t\u001f東"`, `"é🚀/\"\\\b\f\n\r\t\u001F東"`},
		{`"\ufffd�"`, `"��"`},
		{nested(codec.MaxDepth), nested(codec.MaxDepth)},
		{nested(codec.MaxDepth + 1), "!nested more than 100"},
		{"[" + strings.Repeat("0,", codec.MaxItems) + "0]", "!more than 1048576 values"},
		{strings.Repeat("9", codec.MaxDigits+1), "!more than 10000 digits"},
		{``, "!byte 0: expected a value, found the end"},
		{`[1.2.3]`, "!byte 4: expected ',' or ']'"},
		{`[NaN]`, "!byte 1: expected a value"},
		{`01`, "!leading zero"},
		{`1.`, "!byte 2: expected a digit"},
		{`-`, "!expected a digit"},
		{`1e+`, "!expected a digit"},
		{`[1,]`, "!byte 3"},
		{`{"a":1,}`, "!byte 7: expected a member name"},
		{`{"a" 1}`, "!expected ':'"},
		{`{'a':1}`, "!double quotes"},
		{`"\x"`, "!byte 1: unknown escape"},
		{`"\u12g4"`, "!four hex digits"},
		{`"\ud83d"`, "!surrogate"},
		{`"\ude80\ud83d"`, "!surrogate"},
		{"\"a\nb\"", "!byte 2: a control character"},
		{"\"caf\xe9\"", "!byte 4: the text is not valid UTF-8"},
		{"\"\xed\xa0\x80\"", "!not valid UTF-8"},
		{`"abc`, "!never ends"},
		{`truex`, "!nothing after"},
		{"\xff\xfe{\x00}\x00", "!UTF-16"},
		{"{\x00}\x00", "!UTF-16"},
		{"\x00{\x00}", "!UTF-16"},
	} {
		v, err := Parse([]byte(c[0]))
		check(t, c[0], render(t, &v), err, c[1])
	}
}

func TestParseLoose(t *testing.T) {
	for _, c := range [][3]string{
		{"[]", `1, 2`, `[1,2]`},
		{"[]", ` [1, 2] `, `[1,2]`},
		{"[]", `[1], [2]`, `[[1],[2]]`},
		{"[]", ` `, `[]`},
		{"[]", `'it\'s', 'say "x"', "it's"`, `["it's","say \"x\"","it's"]`},
		{"[]", `[,1,,2,]`, `[null,1,null,2,null]`},
		{"[]", `1,`, `[1,null]`},
		{"[]", `NaN, -Infinity, -1`, `["NaN","-Infinity",-1]`},
		{"{}", `a: 1, 'b c': {größe: [2]}, 3: true`, `{"a":1,"b c":{"größe":[2]},"3":true}`},
		{"{}", `{}`, `{}`},
		{"\x00\x00", `'a'`, `"a"`},
		{"[]", `a, b`, "!expected a value"},
		{"[]", `[1] x`, "!nothing after"},
		{"[]", `1, 2]`, "!byte 4"},
		{"[]", `[1,`, "!found the end"},
		{"[]", "1\x00", "!byte 1"},
		{"{}", `a: 1,`, "!member name"},
		{"{}", `{a: }`, "!expected a value"},
		{"[]", strings.Repeat(",", codec.MaxItems+1), "!more than 1048576 values"},
	} {
		v, err := ParseLoose([]byte(c[1]), c[0][0], c[0][1])
		check(t, c[1], render(t, &v), err, c[2])
	}
}

func decodeWithStandardLibrary(t *testing.T, text []byte) (v any) {
	t.Helper()
	decoder := stdjson.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return v
}

func TestAgreesWithStandardLibrary(t *testing.T) {
	const seed = `{"id":-12.5e+3,"name":"Zoë \"Z\" \u00e9\n, long enough","tags":[true,false,null,[0],{"k":{}}],"x":"東京"}`
	const alphabet = "{}[]\",:\\/u019.-+eE tn\x00\x1f\x7f\x80\xc3\xff"
	random := rand.New(rand.NewPCG(1, 2))
	skipping := Document.NewReader(codec.Selection{})
	for range 30_000 {
		text := []byte(seed)
		for range 1 + random.IntN(2) {
			i := random.IntN(len(text))
			text[i] = alphabet[random.IntN(len(alphabet))]
			if random.IntN(3) == 0 {
				text = append(text[:i], text[i+1:]...)
			}
		}
		valid := stdjson.Valid(text) && utf8.Valid(text)
		v, err := Parse(text)
		if _, skipErr := skipping.Read(text); (err == nil) != valid || (skipErr == nil) != valid {
			t.Fatalf("%q: valid is %t, but decoding gave %v and skipping %v", text, valid, err, skipErr)
		}
		if loose, err := ParseLoose(text, '{', '}'); valid && (err != nil || !reflect.DeepEqual(loose, v)) {
			t.Fatalf("%q: ParseLoose gave %+v, %v", text, loose, err)
		}
		if valid && !reflect.DeepEqual(decodeWithStandardLibrary(t, text), decodeWithStandardLibrary(t, []byte(render(t, &v)))) {
			t.Fatalf("%q was read as %s", text, render(t, &v))
		}
	}
}
