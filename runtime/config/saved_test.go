package config

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cqlflow/internal/allocation"
	"cqlflow/runtime/config/document"
)

func TestExamplesAsPeopleSaveThem(t *testing.T) {
	replace := func(old, replacement string) func(string) string {
		return strings.NewReplacer(old, replacement).Replace
	}
	crlf := replace("\n", "\r\n")
	wide := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text)))
		}
	}
	ways := map[string]func(string) string{
		"BOM and CRLF":        func(text string) string { return "\uFEFF" + crlf(text) },
		"CR":                  replace("\n", "\r"),
		"UTF-16LE":            wide(unicode.LittleEndian),
		"UTF-16BE":            wide(unicode.BigEndian),
		"no last newline":     strings.TrimSpace,
		"tabs on blank lines": replace("\n\n", "\n\t\n"),
		"tabs after colons": func(text string) string {
			return regexp.MustCompile(`(?m)^( *[\w."]+:) `).ReplaceAllString(text, "$1\t")
		},
		"keys in another case": strings.NewReplacer("contactPoints", "CONTACTPOINTS", "configs:", "Configs:", "mapping", "Mapping",
			"deadLetterTopic", "deadlettertopic", "cdc:", "CDC:").Replace,
		"no for false": strings.NewReplacer("false", "No", "true", "yes").Replace,
	}
	for _, name := range []string{"orders.yaml", "kafka.yaml", "orders-changes.yaml", "connect.json", "connect.properties"} {
		text := string(must(os.ReadFile(filepath.Join("../../configs", name))))
		load := func(t *testing.T, text string) *Config {
			c, problems := Parse(name, []byte(text), Options{Offline: true})
			if wantProblems(t, problems); c != nil {
				c.places = places{}
			}
			return c
		}
		want := load(t, text)
		for way, saved := range ways {
			t.Run(name+"/"+way, func(t *testing.T) { equal(t, load(t, saved(text)), want) })
		}
	}
}

func TestQuotesInPropertiesAreNamed(t *testing.T) {
	_, problems := Parse("f.yaml", []byte("verbose=\"true\"\ntopic.t.codec.timeZone='UTC'\ntopic.t.ks.tb.mapping=id=key"), Options{})
	wantProblems(t, problems, "1: verbose: …quotes round it are part of the value", "2: topic.t.codec.timeZone: …quotes round it are part of the value")
}

func TestABundleThatUnzipsPastTheLimitIsRefused(t *testing.T) {
	var bundle bytes.Buffer
	archive := zip.NewWriter(&bundle)
	must(must(archive.Create("config.json")).Write(make([]byte, 16*document.MaxBytes)))
	check(t, archive.Close())
	honest := bundle.Bytes()
	understated := bytes.ReplaceAll(honest, []byte{0, 0, 0, 1}, []byte{0, 1, 0, 0}) // the size, little-endian
	for want, data := range map[string][]byte{"limit of 1 MiB": honest, "not a valid zip file": understated} {
		allocation.AtMost(t, document.MaxBytes, func() {
			if _, err := parseBundle(data); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
