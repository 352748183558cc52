package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// workPartitions is how many each topic has.
const workPartitions = 3

// A workColumn is a column outside the key, and the literals that the workload gives it.
type workColumn struct {
	name, cqlType string
	values        []string
	// edits are changes to part of a collection or UDT, in which $ stands for the column.
	edits []string
}

var workScalars = []workColumn{
	{name: "a", cqlType: "ascii", values: []string{"''", "'plain'"}},
	{name: "bi", cqlType: "bigint", values: []string{"-9223372036854775808", "9007199254740993"}},
	{name: "bl", cqlType: "blob", values: []string{"0x", "0x00ff10"}},
	{name: "bo", cqlType: "boolean", values: []string{"true", "false"}},
	{name: "da", cqlType: "date", values: []string{"'1969-12-31'", "'2024-02-29'"}},
	{name: "de", cqlType: "decimal", values: []string{"-0.010", "123456789012345678901234567890.123456789"}},
	{name: "db", cqlType: "double", values: []string{"-1.5E-300", "0.1", "Infinity"}},
	{name: "du", cqlType: "duration", values: []string{"1y2mo3d4h5m6s7ns", "-90m"}},
	{name: "fl", cqlType: "float", values: []string{"3.4028235E38", "0.1", "NaN"}},
	{name: "ip", cqlType: "inet", values: []string{"'10.0.0.1'", "'2001:db8::1'"}},
	{name: "i", cqlType: "int", values: []string{"-2147483648", "7"}},
	{name: "si", cqlType: "smallint", values: []string{"-32768", "300"}},
	{name: "tx", cqlType: "text", values: []string{"''", `'it''s "é" \ 😀'`, "'two\nlines'"}},
	{name: "tm", cqlType: "time", values: []string{"'00:00:00'", "'23:59:59.123456789'"}},
	{name: "ts", cqlType: "timestamp", values: []string{"-1", "1718000000123"}},
	{name: "tu", cqlType: "timeuuid", values: []string{"50554d6e-29bb-11e5-b345-feff819cdc9f", "now()"}},
	{name: "ti", cqlType: "tinyint", values: []string{"-128", "5"}},
	{name: "uu", cqlType: "uuid", values: []string{"uuid()"}},
	{name: "vi", cqlType: "varint", values: []string{"-1", "123456789012345678901234567890"}},
	{name: "tp", cqlType: "tuple<int, text>", values: []string{"(1, 'a')", "(null, '')"}},
	{name: "fu", cqlType: "frozen<place>", values: []string{"{city: 'Oslo', zip: 150}", "{zip: 1}"}},
	{name: "fs", cqlType: "frozen<set<int>>", values: []string{"{}", "{3, -1}"}},
	{name: "fm", cqlType: "frozen<map<text, frozen<list<place>>>>", values: []string{"{'k': [{city: 'x'}], 'l': []}"}},
}

var workCollections = []workColumn{
	{"l", "list<int>", []string{"[]", "[1, 2, 1]"}, []string{"$ = $ + [3]", "$ = [4, 5] + $", "$ = $ - [1]"}},
	{"se", "set<text>", []string{"{}", "{'a', 'b'}"}, []string{"$ = $ + {'c', ''}", "$ = $ - {'a', 'c'}", "$ = $ - {'b', ''}"}},
	{"m", "map<int, text>", []string{"{1: 'a', -2: ''}"}, []string{"$[3] = 'c'", "$[1] = null", "$ = $ + {1: 'z'}", "$ = $ - {3, -2}"}},
	{"u", "place", []string{"{city: 'Bergen', zip: 5003}", "{zip: 2}"}, []string{"$.city = 'Rome'", "$.zip = null", "$.city = null"}},
}

var workStatics = []workColumn{
	{name: "st", cqlType: "text STATIC", values: []string{"'x'", "'y'"}},
	{"sl", "list<int> STATIC", []string{"[9]"}, []string{"$ = $ + [8]", "$ = $ - [9]"}},
	{"ss", "set<text> STATIC", []string{"{'s'}"}, []string{"$ = $ + {'t'}", "$ = $ - {'s'}"}},
}

// A workTable has int key columns. The first clustering column, if any, is descending.
type workTable struct {
	name                  string
	partition, clustering []string
	columns               []workColumn
}

func (t *workTable) create(name, options string) string {
	var columns []string
	for _, key := range slices.Concat(t.partition, t.clustering) {
		columns = append(columns, key+" int")
	}
	for _, c := range t.columns {
		columns = append(columns, c.name+" "+c.cqlType)
	}
	key := append([]string{"(" + strings.Join(t.partition, ", ") + ")"}, t.clustering...)
	if len(t.clustering) > 0 {
		options += " AND CLUSTERING ORDER BY (" + strings.Replace(strings.Join(t.clustering, " ASC, ")+" ASC", "ASC", "DESC", 1) + ")"
	}
	return fmt.Sprintf("CREATE TABLE $ks.%s (%s, PRIMARY KEY (%s)) WITH %s", name, strings.Join(columns, ", "), strings.Join(key, ", "), options)
}

// A workload makes random changes of every kind, one after another, so that their write times rise.
type workload struct {
	*sourceJob
	*rand.Rand
	wide, flat, keys, counts *workTable
	// The topics of each content, which the tables share.
	rowTopic, changeTopic string
}

func newWorkload(j *sourceJob) *workload {
	seed, err := strconv.ParseUint(os.Getenv("CQLFLOW_TEST_SEED"), 10, 64)
	if err != nil {
		seed = 1
	}
	j.t.Logf("CQLFLOW_TEST_SEED=%d", seed)
	scalars := workScalars
	if !strings.HasPrefix(os.Getenv(versionVariable), "4.") {
		scalars = append(slices.Clone(scalars), workColumn{name: "ve", cqlType: "vector<float, 2>", values: []string{"[1.5, -0.25]"}})
	}
	w := &workload{
		sourceJob: j, Rand: rand.New(rand.NewPCG(seed, 0)),
		wide:   &workTable{"wide", []string{"p", "q"}, []string{"c", "d"}, slices.Concat(scalars, workCollections, workStatics)},
		flat:   &workTable{"flat", []string{"p"}, nil, slices.Concat(scalars[10:13], workCollections)},
		keys:   &workTable{"keys", []string{"p"}, []string{"c"}, nil},
		counts: &workTable{"counts", []string{"p"}, nil, []workColumn{{name: "n", cqlType: "counter"}}},
	}
	j.exec("CREATE TYPE $ks.place (city text, zip int)", "CREATE TABLE $ks.plain (p int PRIMARY KEY, v text)")
	for _, table := range []*workTable{w.wide, w.flat, w.keys, w.counts} {
		j.exec(table.create(table.name, "cdc = true"))
		if w.rowTopic = j.capture("rows", table.name, "row"); table != w.counts {
			w.changeTopic = j.capture("changes", table.name, "change")
		}
	}
	j.set("cdc.keyIncludesTable", true).set("cdc.partitions", workPartitions)
	return w
}

func oneOf[T any](w *workload, items ...T) T { return items[w.IntN(len(items))] }

// A workKey holds values for some key columns.
type workKey map[string]int

func (w *workload) key(t *workTable) workKey {
	key := workKey{}
	for _, name := range t.partition {
		key[name] = w.IntN(24/len(t.partition)/len(t.partition)) - 1
	}
	for _, name := range t.clustering {
		key[name] = w.IntN(3) - 1
	}
	return key
}

func (k workKey) where(names ...[]string) string {
	var conditions []string
	for _, name := range slices.Concat(names...) {
		conditions = append(conditions, fmt.Sprint(name, " = ", k[name]))
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

func (w *workload) someColumns(columns []workColumn) (some []workColumn) {
	for _, i := range w.Perm(len(columns))[:min(len(columns), 1+w.IntN(8))] {
		some = append(some, columns[i])
	}
	return some
}

func (w *workload) literal(c workColumn) string {
	if w.IntN(6) == 0 {
		return "null"
	}
	return oneOf(w, c.values...)
}

func (w *workload) insert(t *workTable, key workKey) string {
	var names, values []string
	for _, name := range slices.Sorted(maps.Keys(key)) {
		names, values = append(names, name), append(values, strconv.Itoa(key[name]))
	}
	for _, c := range w.someColumns(t.columns) {
		names, values = append(names, c.name), append(values, w.literal(c))
	}
	return fmt.Sprintf("INSERT INTO $ks.%s (%s) VALUES (%s)", t.name, strings.Join(names, ", "), strings.Join(values, ", "))
}

func (w *workload) assignments(columns []workColumn) string {
	var parts []string
	for _, c := range w.someColumns(columns) {
		if len(c.edits) > 0 && w.IntN(4) > 0 {
			parts = append(parts, strings.ReplaceAll(oneOf(w, c.edits...), "$", c.name))
		} else {
			parts = append(parts, c.name+" = "+w.literal(c))
		}
	}
	return " SET " + strings.Join(parts, ", ")
}

func (w *workload) rangeOf(key workKey) string {
	c, d := key["c"], key["d"]
	return key.where(w.wide.partition) + " AND " + oneOf(w,
		fmt.Sprint("c = ", c), fmt.Sprint("c > ", c), fmt.Sprint("c <= ", c), fmt.Sprint("c > -1 AND c <= ", max(c, 0)),
		fmt.Sprint("c = ", c, " AND d >= ", d), fmt.Sprint("c = ", c, " AND d < ", d), fmt.Sprintf("(c, d) > (%d, %d)", c, d))
}

func (w *workload) statement() string {
	t := oneOf(w, w.wide, w.wide, w.flat)
	key, using := w.key(t), oneOf(w, "", "", " USING TTL 86400")
	row, wideKey, now := key.where(t.partition, t.clustering), w.key(w.wide), time.Now().UnixMicro()
	regular := slices.DeleteFunc(slices.Clone(t.columns), func(c workColumn) bool { return strings.HasSuffix(c.cqlType, "STATIC") })
	switch kind := w.IntN(40); {
	case kind < 9:
		return w.insert(t, key) + using
	case kind < 14:
		return "UPDATE $ks." + t.name + using + w.assignments(regular) + row
	case kind < 21:
		return "UPDATE $ks." + t.name + using + w.assignments(workCollections) + row
	case kind < 24:
		return "UPDATE $ks.wide" + using + w.assignments(workStatics) + wideKey.where(w.wide.partition)
	case kind < 26:
		return "DELETE " + oneOf(w, oneOf(w, regular...).name, "m[1]", "u.city", "se") + " FROM $ks." + t.name + row
	case kind < 28:
		return "DELETE FROM $ks." + t.name + row
	case kind < 30:
		return "DELETE FROM $ks.wide" + w.rangeOf(wideKey)
	case kind < 31:
		return "DELETE FROM $ks.wide" + wideKey.where(w.wide.partition)
	case kind < 33:
		return oneOf(w, w.insert(t, key)+" IF NOT EXISTS", "DELETE FROM $ks."+t.name+row+" IF EXISTS", "UPDATE $ks."+t.name+" SET i = 1"+row+" IF EXISTS")
	case kind < 34:
		return fmt.Sprintf("BEGIN UNLOGGED BATCH DELETE FROM $ks.wide USING TIMESTAMP %d%s; %s USING TIMESTAMP %d; DELETE FROM $ks.wide USING TIMESTAMP %d%s; APPLY BATCH",
			now, wideKey.where(w.wide.partition), w.insert(w.wide, wideKey), now+2, now+3, w.rangeOf(wideKey))
	case kind < 36:
		key = w.key(w.keys)
		return fmt.Sprintf("BEGIN BATCH %s; INSERT INTO $ks.plain (p, v) VALUES (%d, 'x'); %s; APPLY BATCH",
			w.insert(w.flat, workKey{"p": key["p"]}), key["p"], w.insert(w.keys, key))
	case kind < 38:
		key = w.key(w.keys)
		return oneOf(w, w.insert(w.keys, key), "DELETE FROM $ks.keys"+key.where(w.keys.partition, w.keys.clustering), "DELETE FROM $ks.keys"+key.where(w.keys.partition))
	}
	return fmt.Sprint("UPDATE $ks.counts SET n = n + ", w.IntN(9)-3, w.key(w.counts).where(w.counts.partition))
}

func (w *workload) write(count int) {
	w.t.Helper()
	for range count {
		statement := w.statement()
		// A transaction takes its time from the node's clock, which is in whole milliseconds.
		conditional := strings.Contains(statement, " IF ")
		if conditional {
			time.Sleep(2 * time.Millisecond)
		}
		if w.exec(statement); conditional {
			time.Sleep(2 * time.Millisecond)
		}
	}
}
