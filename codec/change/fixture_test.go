package change

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cqlflow/codec/commitlog"
)

var rewrite = flag.Bool("rewrite", false, "write testdata/events.txt from what the code gives now")

// The logs of real nodes, written by integration/segments/workload.cql.
const fixtures = "../commitlog/testdata"

var fixtureTables = []string{"scalars", "keyed", "nested", "counts", "kinds", "keyonly", "dense", "evolving"}

func gunzip(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

// eachUpdate visits a fixture's updates to fixtureTables, as those were defined at the end.
func eachUpdate(dir string, visit func(*commitlog.Update)) {
	var schema commitlog.Schema
	must(0, json.Unmarshal(gunzip(filepath.Join(dir, "schema.json.gz")), &schema))
	tables := map[commitlog.TableID]*commitlog.Table{}
	for _, row := range schema.Tables {
		tables[row.ID] = must(schema.Table(row))
	}
	decoder := commitlog.NewDecoder(func(id commitlog.TableID) *commitlog.Table { return tables[id] })
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.log.gz"))) {
		segment, _, _ := commitlog.ParseFileName(strings.TrimSuffix(filepath.Base(path), ".gz"))
		data := gunzip(path)
		r, state := commitlog.NewReader(bytes.NewReader(data), segment, commitlog.Early, 0), commitlog.State{Size: int64(len(data)), Final: true}
		for entry, err := r.Next(state); !errors.Is(err, io.EOF); entry, err = r.Next(state) {
			updates, err := decoder.Decode(must(entry, err).Data)
			if _, unknown := errors.AsType[*commitlog.UnknownTableError](err); unknown {
				continue
			}
			slices.SortFunc(must(updates, err), func(a, b commitlog.Update) int { return strings.Compare(a.Table.Name, b.Table.Name) })
			for i := range updates {
				if slices.Contains(fixtureTables, updates[i].Table.Name) {
					visit(&updates[i])
				}
			}
		}
	}
}

var clockTimes = regexp.MustCompile(`"ts":\d{16}|"expiresAt":\d+`)

// describeUpdate shows times from the node's clock as offsets from that of the first event.
func describeUpdate(events []Event) string {
	return clockTimes.ReplaceAllStringFunc(describe(events...), func(match string) string {
		name, digits, _ := strings.Cut(match, ":")
		if name != `"ts"` {
			return name + ":later"
		}
		return strings.TrimSuffix(fmt.Sprintf("%s:now+%d", name, must(strconv.ParseInt(digits, 10, 64))-events[0].Time), "+0")
	})
}

func describeFixture(dir string) string {
	var s Splitter
	var text strings.Builder
	eachUpdate(dir, func(u *commitlog.Update) {
		// Only one version of the log can hold the TTL of this partition.
		if events := must(s.Split(u)); len(events) > 0 && (u.Table.Name != "kinds" || !bytes.Equal(u.Key, number(7))) {
			fmt.Fprintf(&text, "%s %s\n", u.Table.Name, strings.ReplaceAll(describeUpdate(events), "\n", "\n  "))
		}
	})
	return text.String()
}

func TestEveryReleaseGivesTheSameEvents(t *testing.T) {
	const path = "testdata/events.txt"
	for _, name := range []string{"5.0-plain", "5.0-v8-zstd", "4.1-lz4", "4.0-snappy"} {
		text := describeFixture(filepath.Join(fixtures, name))
		if *rewrite && name == "5.0-plain" {
			must(0, os.WriteFile(path, []byte(text), 0o644))
		}
		got, want := strings.Split(text, "\n"), strings.Split(string(must(os.ReadFile(path))), "\n")
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				t.Fatalf("%s, line %d:\ngot  %s\nwant %s", name, i+1, got[i], want[i])
			}
		}
	}
}

func TestRealChangesAreValidAvro(t *testing.T) {
	var s Splitter
	eachUpdate(filepath.Join(fixtures, "5.0-plain"), func(u *commitlog.Update) {
		if u.Table.HasCounter() {
			return
		}
		c := must(NewEncoder(u.Table.Table, Options{Name: "a.b", Avro: true, Change: true}))
		_, schema := c.Schemas()
		for _, e := range must(s.Split(u)) {
			e.Unread = nil
			if got := oracleJSON(t, schema, must(c.AppendChange(nil, &e))); !strings.Contains(got, fmt.Sprintf("table:a.b,ts:%d", e.Time)) {
				t.Errorf("%s was read as %s", describe(e), got)
			}
		}
	})
}
