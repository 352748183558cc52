package json

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/internal/allocation"
)

// stricter matches the refusals of what the standard library takes.
var stricter = regexp.MustCompile(`surrogate|nested more than|more than 10000 digits`)

// FuzzParse compares decoding, skipping, selecting and the loose syntax with the standard library.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"id":-12.5e+3,"name":"Zoë \"Z\" \u00e9\ud83d\ude80\n, long enough","a":[true,false,null,[0],{"k":{}}],"\u0061":"東京"}`,
		"\ufeff[1e999999999]\r\n", `a: 'b', c: [NaN,,-INF]`, "{\x00}\x00", nested(codec.MaxDepth),
	} {
		f.Add([]byte(seed))
	}
	skipping, selecting := Document.NewReader(codec.Selection{}), Raw.NewReader(codec.Selection{Fields: []string{"a"}})
	f.Fuzz(func(t *testing.T, text []byte) {
		var v, loose codec.Value
		var err, looseErr error
		allocation.AtMost(t, len(text)<<11, func() {
			v, err = Parse(text)
			loose, looseErr = ParseLoose(text, 0, 0)
			_, _ = ParseLoose(text, '[', ']')
			_, _ = ParseLoose(text, '{', '}')
		})
		_, skipErr := skipping.Read(text)
		selected, selectErr := selecting.Read(text)
		plain := bytes.TrimPrefix(text, []byte("\ufeff"))
		valid := stdjson.Valid(plain) && utf8.Valid(plain)
		switch {
		case valid && err != nil && stricter.MatchString(err.Error()):
		case valid != (err == nil) || valid != (skipErr == nil):
			t.Fatalf("valid is %t, but decoding gave %v and skipping %v", valid, err, skipErr)
		case !valid:
		case looseErr != nil || !reflect.DeepEqual(loose, v):
			t.Fatalf("ParseLoose gave %+v, %v", loose, looseErr)
		case !reflect.DeepEqual(decodeWithStandardLibrary(t, plain), decodeWithStandardLibrary(t, []byte(render(t, &v)))):
			t.Fatalf("it was read as %s", render(t, &v))
		case v.Member("a") != nil && (selectErr != nil || render(t, &selected.Fields[0]) != render(t, v.Member("a"))):
			t.Fatalf("selecting gave %+v, %v", selected, selectErr)
		}
	})
}

// FuzzEnvelope checks that what a reader remembers of earlier messages changes no result.
func FuzzEnvelope(f *testing.F) {
	f.Add(record, `{"a":1,"b":null,"c":"AQ=="}`)
	f.Add(decimal(9999), `"AQ=="`)
	f.Add(`{"type":"array","items":`+logical("int64", "Timestamp")+`}`, `[1,-1]`)
	f.Add(`{"type":"map","keys":`+logical("int32", "Date")+`,"values":{"type":"double","default":1.5}}`, `[[1,null],[2,"NaN"]]`)
	used := Envelope.NewReader(codec.Selection{Whole: true})
	outcome := func(r codec.Reader, message string) string {
		got, err := r.Read([]byte(message))
		if err != nil {
			return err.Error()
		} else if got.Null {
			return "null"
		}
		text, err := Append(nil, &got.Whole)
		if err != nil {
			return err.Error()
		}
		return string(text)
	}
	f.Fuzz(func(t *testing.T, schema, payload string) {
		message := envelope(schema, payload)
		var want string
		allocation.AtMost(t, len(message)<<14, func() { want = outcome(Envelope.NewReader(codec.Selection{Whole: true}), message) })
		for range 2 {
			if got := outcome(used, message); got != want || strings.Contains(got, "has no JSON form") {
				t.Fatalf("a used reader gave %s, and a new one %s", got, want)
			}
		}
	})
}
