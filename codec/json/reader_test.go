package json

import (
	"strings"
	"testing"

	"cqlflow/codec"
)

// read shows the whole value, if selected, and then the fields.
func read(t *testing.T, r codec.Reader, input string) (string, error) {
	t.Helper()
	data := []byte(input)
	d, err := r.Read(data)
	if string(data) != input {
		t.Errorf("Read changed %q to %q", input, data)
	}
	if err != nil {
		return "", err
	}
	if d.Null {
		return "null payload", nil
	}
	var parts []string
	if d.Whole.Kind != codec.Absent {
		parts = append(parts, render(t, &d.Whole))
	}
	for i := range d.Fields {
		parts = append(parts, render(t, &d.Fields[i]))
	}
	return strings.Join(parts, " "), nil
}

// checkReader uses one reader for all cases, so that anything left over from one shows in the next.
func checkReader(t *testing.T, schema codec.Schema, s codec.Selection, cases [][2]string) {
	t.Helper()
	r := schema.NewReader(s)
	for _, c := range cases {
		got, err := read(t, r, c[0])
		check(t, c[0], got, err, c[1])
	}
}

var fieldsAB = codec.Selection{Fields: []string{"a", "b"}}

func TestFieldsOfText(t *testing.T) {
	for _, schema := range []codec.Schema{Raw, Text, Detect} {
		checkReader(t, schema, fieldsAB, [][2]string{
			{`{"b":[1,{"a":2}],"c":{"a":3},"a":"x\ty"}`, `"x\ty" [1,{"a":2}]`},
			{`{}`, `absent absent`},
			{"\ufeff {\"\\u0061\":null}\r\n", `null absent`},
			{`{"a":1,"a":2}`, `2 absent`},
			{`{"a":1} sent by host-7`, `1 absent`},
			{`{"a":1,"c":"\ud83d"}`, `1 absent`},
			{`{"a":"\ud83d"}`, "!surrogate"},
			{"{\"a\":1}\n{\"a\":2}", "!byte 8: a second JSON value"},
			{`{"a":1}, [2]`, "!a second JSON value"},
			{`{"a":1,"c":1.2.3}`, "!byte 14"},
			{"{\"a\":1,\"c\":\"\xff\"}", "!UTF-8"},
			{`{"c":` + nested(codec.MaxDepth) + `}`, "!nested more than"},
			{`{"a":1`, "!found the end"},
			{``, "!is empty"},
			{`[{"a":1}]`, "!is an array"},
			{`null`, "!is null"},
			{`7`, "!is a number"},
			{`"{\"a\":1}"`, "!encoded it twice"},
			{`hello`, "!is not JSON"},
			{"\xff\xfe{\x00}\x00", "!UTF-16"},
		})
	}
}

func TestWholeText(t *testing.T) {
	checkReader(t, Text, codec.Selection{Whole: true}, [][2]string{
		{`{"a": broken`, `"{\"a\": broken"`}, {``, `""`}, {"\xff", "!not valid UTF-8"},
	})
	checkReader(t, Text, codec.Selection{Whole: true, Fields: []string{"a"}}, [][2]string{{`{"a": 1}`, `"{\"a\": 1}" 1`}})
	checkReader(t, Raw, codec.Selection{Whole: true, Members: true}, [][2]string{
		{`{"a": 1}`, `{"a":1}`}, {`[1]`, `"[1]"`}, {`{eu}:7`, `"{eu}:7"`}, {`{"a": 1`, "!invalid JSON"},
	})
	checkReader(t, Raw, codec.Selection{Whole: true, Members: true, Fields: []string{"a"}}, [][2]string{
		{`{"a":1,"a":2}`, `{"a":1,"a":2} 2`}, {`x`, "!not JSON"},
	})
	d, err := Raw.NewReader(codec.Selection{Whole: true}).Read([]byte{0xff})
	if err != nil || d.Whole.Kind != codec.Raw || d.Whole.Untyped || string(d.Whole.Bytes) != "\xff" {
		t.Errorf("binary payload: %+v, %v", d, err)
	}
}

func TestDocument(t *testing.T) {
	checkReader(t, Document, codec.Selection{Whole: true}, [][2]string{
		{` null `, "null payload"}, {`[1.0]`, `[1.0]`}, {`"a"`, `"a"`}, {`nullx`, "!invalid JSON"}, {``, "!invalid JSON"},
	})
	checkReader(t, Document, fieldsAB, [][2]string{
		{`null`, "null payload"}, {`{"a":1}`, `1 absent`}, {`{"a":1} x`, "!nothing after"}, {`[]`, "!an array"},
	})
}

func TestTyped(t *testing.T) {
	schema := Typed([]string{"a", "c"})
	checkReader(t, schema, fieldsAB, [][2]string{
		{`{"a":0.10000000000000000001,"b":2}`, `0.10000000000000000001 2`}, {`{}`, `null absent`},
		{`null`, "!is null"}, {``, "!is empty"}, {`{"a":`, "!invalid JSON"},
	})
	checkReader(t, Typed(nil), codec.Selection{Whole: true}, [][2]string{{`[1]`, `[1]`}})

	d, err := schema.NewReader(codec.Selection{Whole: true, Fields: []string{"a"}}).Read([]byte(`{"a":"x","b":["y"]}`))
	if err != nil {
		t.Fatal(err)
	}
	if d.Fields[0].Untyped || d.Whole.Member("a").Untyped || !d.Whole.Member("b").Items[0].Untyped {
		t.Errorf("only top-level scalars should be typed: %+v", d)
	}
	if c := d.Whole.Member("c"); c == nil || c.Kind != codec.Null {
		t.Errorf("the omitted field is %+v, want Null", c)
	}
	check(t, "as JSON", render(t, &d.Whole), nil, `{"a":"x","b":["y"]}`)
}

func TestReaderLetsGoOfHugeMessage(t *testing.T) {
	r := Raw.NewReader(fieldsAB).(*textReader)
	huge := `{"a":[` + strings.Repeat(`"\n123456789",`, 50_000) + `0]}`
	for _, input := range []string{huge, `{"a":[1]}`} {
		if _, err := r.Read([]byte(input)); err != nil {
			t.Fatal(err)
		}
	}
	if cap(r.items) > keptValues || cap(r.pending) > keptValues || cap(r.text) > keptText {
		t.Errorf("kept %d items, %d pending and %d bytes", cap(r.items), cap(r.pending), cap(r.text))
	}
}

const order = `{"id":"5f0c2a9e-7b1d-4c3a-9e55-0d6f1b2a3c4d","customer":"Zoe Miller","region":"eu-west","qty":3,` +
	`"price":19.99,"paid":true,"at":"2024-02-29T13:45:00.123Z","note":"leave at the door","sku":"A-100234","trace":"9f8e7d6c5b4a3921"}`

var (
	orderFields   = codec.Selection{Fields: []string{"id", "customer", "region", "qty", "price", "paid", "at", "note"}}
	orderEnvelope = envelope(`{"type":"struct","fields":[{"field":"id","type":"string"},{"field":"qty","type":"int32"},`+
		`{"field":"price","type":"double"},{"field":"paid","type":"boolean"},{"field":"note","type":"string"}]}`, order)

	steadyCases = []struct {
		name   string
		schema codec.Schema
		input  string
	}{
		{"Raw", Raw, order},
		{"Nested", Raw, `{"id":[1,[2,"\n"]],"note":{"a":{"b":"\u00e9"}}}`},
		{"Typed", Typed(orderFields.Fields), order},
		{"DetectPlain", Detect, order},
		{"DetectEnvelope", Detect, orderEnvelope},
	}
)

func TestReadDoesNotAllocate(t *testing.T) {
	for _, c := range steadyCases {
		r, data := c.schema.NewReader(orderFields), []byte(c.input)
		if n := testing.AllocsPerRun(20, func() {
			if _, err := r.Read(data); err != nil {
				t.Fatal(err)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", c.name, n)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, c := range steadyCases {
		b.Run(c.name, func(b *testing.B) {
			r, data := c.schema.NewReader(orderFields), []byte(c.input)
			b.ReportAllocs()
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := r.Read(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
