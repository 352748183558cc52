package cdclog

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions/source"
)

var (
	brief   = testTable{"shop", "brief", 2, 20, true, []string{"v"}}
	foreign = testTable{"other", "t", 3, 20, true, []string{"v"}}
)

func TestTheLogTeachesTablesWhileTheNodeIsDown(t *testing.T) {
	withRig(t, func(r *rig) {
		s := r.begin()
		r.node.change(func() { r.node.down = true })
		wider := orders.with("w")
		s.write(orders.insert("a"), wider.ddl("w"), wider.insert("b"), brief.create(), brief.insert("c"), brief.drop(30))
		r.want("a", "alter orders", "b", "create brief", "c", "drop brief")
		r.wantLogged("cannot reach the node", 1)
	})
}

func TestAnUnknownColumnWaitsForTheNode(t *testing.T) {
	withRig(t, func(r *rig) {
		s, wider := r.begin(), orders.with("w")
		r.node.change(func() { r.node.down = true })
		r.node.has(wider)
		s.write(orders.insert("a"), wider.insert("b"))
		r.wantWithin(30*time.Second, "a")
		if r.log.CaughtUp() {
			r.Error("it claims to have caught up")
		}
		r.node.change(func() { r.node.down = false })
		r.wantWithin(20*time.Second, "b", "alter orders")
	})
}

func TestATableKeepsItsPointerUntilItChanges(t *testing.T) {
	withRig(t, func(r *rig) {
		s, commented := r.begin(), orders
		commented.time++
		s.write(orders.insert("a"))
		r.want("a")
		r.node.has(commented, foreign)
		s.write(commented.ddl(), orders.insert("b"))
		r.wantWithin(20*time.Second, "alter orders", "b")
		s.write(commented.with("w").ddl("w"), orders.insert("c"))
		r.want("alter orders", "c")
		if r.tables[0] != r.tables[1] || r.tables[1].Table == r.tables[2].Table {
			r.Errorf("got %v", r.tables)
		}
	})
}

func TestDDLRepeatsUntilCommitted(t *testing.T) {
	withRig(t, func(r *rig) {
		wider := orders.with("w")
		r.begin().write(wider.ddl("w"))
		r.node.has(wider, brief)
		for range 2 {
			r.open()
			r.wantWithin(20*time.Second, "alter orders", "create brief")
		}
		r.commit()
		r.open()
		r.wantWithin(20 * time.Second)
	})
}

func TestTheHistoryOutlivesATable(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Named = []source.Named{{Keyspace: "shop", Table: "orders"}}
		s := r.begin()
		r.node.has(orders, brief) // while the reader is held up, and in no segment that is kept
		time.Sleep(5 * time.Second)
		r.close()
		s.write(orders.insert("a"), brief.insert("b"))
		r.node.has(foreign)
		r.open()
		r.wantWithin(20*time.Second, "a", "create brief", "b", "drop orders", "drop brief")

		r.segment(11)
		s.complete()
		time.Sleep(goneKept)
		r.want()
		r.commit()
		if r.log.history.get(brief.tableID()) != nil {
			r.Error("a table that no segment can name is still remembered")
		}
	})
}

func TestADropThatWasNotKeptIsFoundOnTheNode(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(brief.create(), brief.insert("a"))
		r.wantWithin(20*time.Second, "create brief", "a", "drop brief")
	})
}

func TestChangesBeforeCDCWasTurnedOffAreOwed(t *testing.T) {
	withRig(t, func(r *rig) {
		off := orders
		off.time, off.cdc = 11, false
		r.begin().write(orders.insert("a"), off.ddl(), orders.insert("b"))
		r.node.has(off)
		r.open()
		r.want("a", "alter orders")
	})
}

func TestAnIDThatIsUsedAgainDecodesBothTables(t *testing.T) {
	withRig(t, func(r *rig) {
		again := testTable{"shop", "orders", orders.id, 30, true, []string{"other"}}
		r.begin().write(orders.insert("a"), orders.drop(20), again.create(), again.insert("b"))
		r.node.has(again)
		r.open()
		r.wantWithin(20*time.Second, "a", "drop orders", "create orders", "b")
	})
}

func TestTablesWithoutADefinition(t *testing.T) {
	onlyOrders := func(r *rig) {
		r.Named, r.Discovers = []source.Named{{Keyspace: "shop", Table: "orders"}}, func(string) bool { return false }
		r.Wants = func(_, table string) bool { return table == "orders" }
	}
	between := testTable{"shop", "orders", 4, 20, true, []string{"v"}}
	for name, test := range map[string]struct {
		arrange func(*rig)
		entries [][]byte
		damage  bool
	}{
		"nothing shows whose":     {nil, [][]byte{foreign.insert("x")}, true},
		"another's drop follows":  {nil, [][]byte{foreign.insert("x"), foreign.drop(30)}, false},
		"a wanted drop follows":   {nil, [][]byte{brief.insert("x"), foreign.drop(30), brief.drop(31)}, true},
		"the drop is explained":   {nil, [][]byte{brief.insert("x"), foreign.create(), foreign.drop(30)}, true},
		"an ALTER names it":       {nil, [][]byte{foreign.ddl(), foreign.insert("x")}, false},
		"the named table stayed":  {onlyOrders, [][]byte{foreign.insert("x")}, false},
		"it hides a named table":  {onlyOrders, [][]byte{mutation(brief.update("x"), orders.update("x"))}, true},
		"the named one came back": {func(r *rig) { onlyOrders(r); r.node.has(testTable{"shop", "orders", 5, 40, true, nil}) }, [][]byte{between.insert("x")}, true},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				s := r.begin()
				r.close()
				s.write(test.entries...).write(orders.insert("a")).complete()
				if test.arrange != nil {
					test.arrange(r)
				}
				time.Sleep(time.Second)
				r.open()
				if test.damage {
					_ = r.wantDamage(s.String())
					r.SkipDamage = true
					r.open()
				}
				if got, err := r.read(time.Second); err != nil || !slices.Contains(got, "a") || slices.Contains(got, "x") {
					r.Errorf("got %q, %v", got, err)
				}
			})
		})
	}
}

func TestATableDroppedBeforeTheFirstStartIsCounted(t *testing.T) {
	withRig(t, func(r *rig) {
		r.segment(10).write(brief.insert("x"), mutation(orders.update("a"), brief.update("a")))
		r.open()
		r.want("create orders", "a")
		r.wantLogged("dropped before the first start", 1)
		if got := r.log.Stats().Unknown; got != 2 {
			r.Errorf("counted %d", got)
		}
	})
}

func readFixtureFile(t *testing.T, path string) []byte {
	file, err := os.Open(path)
	check(t, err)
	defer func() { check(t, file.Close()) }()
	var content io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		content, err = gzip.NewReader(file)
		check(t, err)
	}
	data, err := io.ReadAll(content)
	check(t, err)
	return data
}

// The copies of cdc_raw that real nodes wrote hold each table's whole life, so the DDL must add up to the
// node's last schema.
func TestCopiesFromRealNodes(t *testing.T) {
	fixtures, err := filepath.Glob("../../codec/commitlog/testdata/[45].*")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			withRig(t, func(r *rig) {
				files, err := filepath.Glob(filepath.Join(fixture, "CommitLog-*"))
				check(r.T, err)
				for _, path := range files {
					name := strings.TrimSuffix(filepath.Base(path), ".gz")
					check(r.T, os.WriteFile(filepath.Join(r.Directory, name), readFixtureFile(r.T, path), 0o600))
				}
				last := &commitlog.Schema{Keyspace: "fixture"}
				check(r.T, json.Unmarshal(readFixtureFile(r.T, filepath.Join(fixture, "schema.json.gz")), last))
				r.node.snapshot.Keyspaces, r.Discovers = []*commitlog.Schema{last}, nil
				r.Wants = func(keyspace, _ string) bool { return keyspace == "fixture" }
				r.open()
				r.wantSchemaFromDDL(last)
				r.commit()
				if left, _ := filepath.Glob(filepath.Join(r.Directory, "*.idx")); len(left) > 0 {
					r.Errorf("left: %v", left)
				}
			})
		})
	}
}

func (r *rig) wantSchemaFromDDL(last *commitlog.Schema) {
	told, written := map[string]source.DDL{}, map[string]bool{}
	for !r.log.CaughtUp() {
		entry, err := r.log.Next(r.Context())
		check(r.T, err)
		for _, ddl := range entry.DDL {
			if _, exists := told[ddl.Table.Name]; exists == (ddl.Op == "create") {
				r.Errorf("%s of %s is out of order", ddl.Op, ddl.Table)
			}
			if told[ddl.Table.Name] = ddl; ddl.Op == "drop" {
				delete(told, ddl.Table.Name)
			}
		}
		for _, u := range entry.Updates {
			if written[u.Table.Name] = true; told[u.Table.Name].Table == nil {
				r.Errorf("a change to %s came before its DDL", u.Table)
			}
		}
		r.last = entry.Position
	}
	for _, row := range last.Tables {
		table, err := last.Table(row)
		check(r.T, err)
		if written[row.Name] != row.CDC {
			r.Errorf("%s has cdc = %t, but changes: %t", table, row.CDC, written[row.Name])
		}
		if want := rowsOf(last, row).statement(table.Table); row.CDC && told[row.Name].CQL != want {
			r.Errorf("got  %s\nwant %s", told[row.Name].CQL, want)
		}
	}
}

func TestStatement(t *testing.T) {
	text := &cql.Type{Kind: cql.Text}
	d := &definition{commitlog.Schema{Tables: []commitlog.TableRow{{CDC: true}}, Columns: []commitlog.ColumnRow{{Name: "c", Order: "desc"}}}}
	got := d.statement(&cql.Table{Keyspace: "shop", Name: "Orders", Columns: []cql.Column{
		{Name: "a", Type: text, Role: cql.PartitionKey}, {Name: "b", Type: text, Role: cql.PartitionKey},
		{Name: "c", Type: text, Role: cql.Clustering}, {Name: "select", Type: text, Role: cql.Static}}})
	want := `CREATE TABLE shop."Orders" (a text, b text, c text, "select" text static, PRIMARY KEY ((a, b), c)) ` +
		"WITH CLUSTERING ORDER BY (c DESC) AND cdc = true;"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheKeysFirstNamesOutliveARenameAndARestart(t *testing.T) {
	withRig(t, func(r *rig) {
		s, later := r.begin(), orders
		r.close()
		later.time++
		r.node.has(later)
		r.node.change(func() { r.node.snapshot.Keyspaces[0].Columns[0].Name = "id" })
		for _, key := range []string{"a", "b"} {
			s.write(orders.insert(key))
			r.open()
			_, err := r.read(time.Second)
			check(r.T, err)
			r.commit()
			if table := r.tables[len(r.tables)-1]; table.Columns[0].Name != "id" || !slices.Equal(table.FirstKeyNames, []string{"k"}) {
				r.Errorf("the key is %s, and was first %q", table.Columns[0].Name, table.FirstKeyNames)
			}
		}
	})
}
