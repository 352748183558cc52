package config

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite configs/schema.json and the tables of docs/configuration.md")

func TestReferencePageMatchesTheKeys(t *testing.T) {
	const path = "../../docs/configuration.md"
	page := string(must(os.ReadFile(path)))
	want := page
	for _, g := range groups {
		start := "<!-- keys: " + g.id + " -->\n"
		block := regexp.MustCompile("(?s)" + start + ".*?<!-- end -->")
		if !block.MatchString(want) {
			t.Fatalf("%s has no place for the table %q", path, g.id)
		}
		want = block.ReplaceAllLiteralString(want, start+renderGroup(g)+"<!-- end -->")
	}
	if *update {
		check(t, os.WriteFile(path, []byte(want), 0o644))
	} else if page != want {
		t.Errorf("%s differs from the table of keys; run: go test ./runtime/config -run ReferencePage -update", path)
	}
}

func renderGroup(g group) string {
	table := "| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
	for _, k := range g.keys {
		typ, def, doc := renderType(k), "", k.description()
		if k.effect != applied {
			typ = ""
		} else if k.def != "" {
			def = "`" + k.def + "`"
		}
		if k.aliases != nil {
			doc += ". Also spelled `" + strings.Join(k.aliases, "`, `") + "`"
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.name, typ, def, doc)
	}
	return table
}

func renderType(k key) string {
	name := map[kind]string{
		kindText: "text", kindBool: "boolean", kindInt: "integer", kindSize: "size", kindDuration: "duration",
		kindShare: "share", kindList: "list", kindPatterns: "list", kindMapping: "text or list", kindFile: "file",
	}[k.kind]
	switch {
	case k.choices != nil:
		return "`" + strings.Join(k.choices, "`, `") + "`"
	case k.secret:
		return name + ", *secret*"
	case k.unit != 0:
		return name + map[time.Duration]string{time.Second: " (s)", time.Millisecond: " (ms)"}[k.unit]
	case k.kind == kindInt:
		return fmt.Sprintf("%s ≥ %d", name, k.min)
	}
	return name
}

func TestTableOfKeys(t *testing.T) {
	bySquashed := map[string]string{}
	for _, s := range index().spellings {
		if _, err := s.parse(s.def); s.def != "" && err != nil {
			t.Errorf("the default of %s %v", s.canonical, err)
		}
		if other, ok := bySquashed[squash(s.written)]; ok && other != s.canonical {
			t.Errorf("one environment variable would set both %s and %s", other, s.canonical)
		}
		bySquashed[squash(s.written)] = s.canonical
		if m, _ := lookUp(strings.ToUpper(s.written)); m.key != s.key {
			t.Errorf("%s is hidden by %s", s.written, m.canonical)
		}
		if s.secret && !aboutSecurity(s.canonical) || strings.Contains(strings.ToLower(s.name), "password") && !s.secret {
			t.Errorf("%s must be both secret and about security", s.canonical)
		}
	}
}
