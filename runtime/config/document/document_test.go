package document

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cqlflow/internal/allocation"
)

func TestRead(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a: é\r\nb: 2\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.yaml", "a:\n  b.c: 0123\n  d:\n  e: {}\nf: [x, 'y z', ~]", "2:a.b.c=0123 5:f=x, y z"},
		{"a.yaml", "\ufeffa: 1\r\nb: |\r\n  x\r\n  y\r\n", "1:a=1 2:b=x\ny\n"},
		{"a.yaml", wide, "1:a=é 2:b=2"},
		{"a.yaml", "---\na: !!str 1\n---\n", "2:a=1"},
		{"a.yaml", "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}", "1:a.x=1 1:a.y=1 2:b.y=2 2:b.z=2 3:c.x=3 1:c.y=1 2:c.z=2"},
		{"a.yaml", "# nothing", ""},
		{"a.yaml", "a:\n  b: x\t\n\t\n\t# c\n  d:\ty", "2:a.b=x 5:a.d=y"},
		{"a.json", "{\n\t\"a\": {\"b\": 1.0,\n\"c\": null},\n\"d\": \"\\/\\ud83d\\ude00\", \"e\": [true, \"null\"]}", "2:a.b=1.0 4:d=/😀 4:e=true, null"},
		{"config", "{\t\"a\": \"\\/\"}", "1:a=/"},
		{"a.properties", "# c \\\n! c\n a = 1\nb:2\nc 3\nd=x, \\\n   y\\\\\ne\\=f=\\u00e9\\ud83d\\ude00\\t\\.\ng\nh=\\", "3:a=1 4:b=2 5:c=3 6:d=x, y\\ 8:e=f=é😀\t. 9:g= 10:h="},
		{"a.properties", "a=\xe9\rb=2", "1:a=é 2:b=2"},
		{"a.properties.sample", "# c\n\na=é: x", "3:a=é: x"},
	} {
		entries, err := Read(c.name, []byte(c.text))
		var got []string
		for _, e := range entries {
			if e.Shape != Heading {
				got = append(got, fmt.Sprintf("%d:%s=%s", e.Line, e.Key, e.Text))
			}
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	bomb := "a0: &a0 {x: 1}\n"
	for i := 1; i < 25; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d {x: *a%d, y: *a%[2]d}\n", i, i-1)
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.yaml", "a:\n  b: 1\n\tc: 2", "line 3: this line is indented with a tab"},
		{"a.yaml", "a:\n\u00a0\u00a0b: 1", "line 2: this line has a no-break"},
		{"a.yaml", "a: 1\nb:\u00a02", "line 2: this line has a no-break"},
		{"a.yaml", "```yaml\na: 1\n```", "line 1: this line is a Markdown code fence"},
		{"a.json", "// c\n{}", "line 1: not valid JSON: it cannot hold comments"},
		{"a.json", "{\"a\": 1,\n}", "line 2: not valid JSON: remove the comma"},
		{"a.yaml", "a: 1\n---\nb: 2", "line 2: a second YAML document"},
		{"a.yaml", "a:\n  b:1\n\n  c: 2", "line 2: a key needs a colon and then a space"},
		{"a.yaml", "a: 1\nb = 2\nc: 3", "line 2: a key needs a colon and then a space"},
		{"a.yaml", "a: 1\nb: c: d", "line 2: not valid YAML"},
		{"a.yaml", "a: \"x\\.y\"", "single quotes"},
		{"a.yaml", "a: 1\nb: \xe9", "line 2: this line is not UTF-8"},
		{"a.yaml", "- a", "expected keys and values"},
		{"a.yaml", "a: {{b}}", "a key must be text"},
		{"a.yaml", "a: &a {b: *a}", "contains itself"},
		{"a.yaml", "a: &a {<<: *a}", "contains itself"},
		{"a.yaml", "<<: 1", "merges a map"},
		{"a.yaml", bomb, "expands to more than"},
		{"a.yaml", "a\x00", "NUL"},
		{"a.yaml", strings.Repeat("#", MaxBytes+1), "larger than"},
		{"a.json", "{\n\"a\": 1\n\"b\": 2}", "line 3: not valid JSON"},
		{"a.json", strings.Repeat("[", 100_000), "not valid JSON"},
		{"a.properties", "a=1, \\\n 2, \\ \n 3", "line 2: a space or tab follows the backslash"},
		{"a.properties", "a=1\nb=C:\\users", `line 2: \u must be`},
	} {
		allocation.AtMost(t, 64<<20, func() {
			if _, err := Read(c.name, []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
			}
		})
	}
}
