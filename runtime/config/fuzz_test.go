package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"cqlflow/internal/allocation"
	"cqlflow/runtime/config/document"
)

// FuzzParse checks that each problem is on a line of the file, and that saving the file as Windows
// does changes none.
func FuzzParse(f *testing.F) {
	extensions := []string{".yaml", ".json", ".properties"}
	for _, path := range must(filepath.Glob("../../configs/*")) {
		if i := slices.Index(extensions, filepath.Ext(path)); i >= 0 && filepath.Base(path) != "schema.json" {
			f.Add(uint8(i), string(must(os.ReadFile(path))))
		}
	}
	f.Add(uint8(0), "a: &a {x: '${A:-${B}}', y: [1, ~]}\nb: {<<: [*a], z: *a}\nretry.maxInterval: 1.5 min\ntopicsPattern: a.*"+table)
	f.Add(uint8(2), "kafka.sasl.jaas.config=a.PlainLoginModule required \\\n username=\"\\u00e9\" password='p';\nkafka.fetch.max.bytes:4MiB"+withKafka+table)
	wide := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		name, o := "f"+extensions[int(choice)%len(extensions)], Options{Offline: true, Hosted: choice > 127, Environ: []string{"B=b"}}
		if entries, _ := document.Read(name, []byte(text)); strings.Contains(fmt.Sprint(entries), "${file:") {
			t.Skip("it would read a file")
		}
		var c *Config
		var problems Problems
		allocation.AtMost(t, 256<<20, func() { c, problems = Parse(name, []byte(text), o) })
		if c == nil && len(problems) == 0 {
			t.Fatal("neither a configuration nor a problem")
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff\u0085\u2028\u2029") { // YAML ends a line at the last three
			return
		}
		for _, p := range problems {
			if p.Message == "" || p.Line < 0 || p.Line > strings.Count(text, "\n")+2 {
				t.Fatalf("the problem %q has no message, or no such line", p)
			}
		}
		_, again := Parse(name, must(wide.Bytes([]byte(strings.ReplaceAll(text, "\n", "\r\n")))), o)
		if len(text) < document.MaxBytes/4 && !slices.Equal(again, problems) {
			t.Fatalf("as UTF-8: %q\nas UTF-16: %q", problems, again)
		}
	})
}
