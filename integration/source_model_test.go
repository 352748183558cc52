package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type jsonObject = map[string]json.RawMessage

// A modelRow is a row, or with null clustering columns a partition's static cells.
type modelRow struct {
	key    map[string]*int
	cells  jsonObject
	marked bool // by an INSERT, so that it exists without cells
}

// A model is a table as a consumer would rebuild it, by applying each message in turn.
type model struct {
	*workload
	table *workTable
	byKey map[string]*modelRow
}

type modelBound struct {
	Values    []int
	Inclusive bool
}

func (m *model) decode(text []byte, into any) {
	m.t.Helper()
	if err := json.Unmarshal(text, into); err != nil {
		m.t.Fatalf("%s: %v", text, err)
	}
}

func (m *model) row(keyText string) *modelRow {
	if m.byKey[keyText] == nil {
		var fields jsonObject
		m.decode([]byte(keyText), &fields)
		row := &modelRow{key: map[string]*int{}, cells: jsonObject{}}
		for _, name := range slices.Concat(m.table.partition, m.table.clustering) {
			var value *int
			m.decode(fields[name], &value)
			row.key[name] = value
		}
		m.byKey[keyText] = row
	}
	return m.byKey[keyText]
}

func (m *model) isStatic(row *modelRow) bool {
	return len(m.table.clustering) > 0 && row.key[m.table.clustering[0]] == nil
}

func (m *model) typeOf(column string) string {
	return m.table.columns[slices.IndexFunc(m.table.columns, func(c workColumn) bool { return c.name == column })].cqlType
}

// within reports whether a row is on the inner side of a bound. Side is 1 for a start and -1 for an end.
func (m *model) within(row *modelRow, bound *modelBound, side int) bool {
	if bound == nil {
		return true
	}
	for i, value := range bound.Values {
		order := cmp.Compare(*row.key[m.table.clustering[i]], value)
		if i == 0 {
			order = -order
		}
		if order != 0 {
			return order == side
		}
	}
	return bound.Inclusive
}

func (m *model) deleteMany(partition *modelRow, rangeText string) {
	var bounds struct{ Start, End *modelBound }
	if rangeText != "" {
		m.decode([]byte(rangeText), &bounds)
	}
	maps.DeleteFunc(m.byKey, func(_ string, row *modelRow) bool {
		elsewhere := slices.ContainsFunc(m.table.partition, func(name string) bool { return *row.key[name] != *partition.key[name] })
		return !elsewhere && (rangeText == "" || !m.isStatic(row) && m.within(row, bounds.Start, 1) && m.within(row, bounds.End, -1))
	})
}

func (m *model) apply(content string, message message) {
	row := m.row(message.key)
	switch op := message.headers["op"]; {
	case op == "delete_range" || op == "delete_partition":
		m.deleteMany(row, message.headers["range"])
	case len(message.value) == 0 || content == "change" && op == "delete":
		delete(m.byKey, message.key)
	case content == "row":
		row.cells, row.marked = nil, true
		m.decode(message.value, &row.cells)
		// A partition's static columns have a key of their own.
		maps.DeleteFunc(row.cells, func(name string, _ json.RawMessage) bool {
			return strings.HasSuffix(m.typeOf(name), "STATIC") != m.isStatic(row)
		})
	default:
		var change struct{ Set, Add, Remove jsonObject }
		m.decode(message.value, &change)
		row.marked = row.marked || op == "insert"
		maps.Copy(row.cells, change.Set)
		for _, column := range m.table.columns {
			if add, remove := change.Add[column.name], change.Remove[column.name]; add != nil || remove != nil {
				row.cells[column.name] = m.edit(strings.HasPrefix(column.cqlType, "set"), row.cells[column.name], add, remove)
			}
		}
	}
}

// edit changes part of a set of text, a map or a UDT.
func (m *model) edit(isSet bool, value, add, remove json.RawMessage) json.RawMessage {
	parts := jsonObject{}
	for _, text := range []json.RawMessage{value, add} {
		var elements []string
		switch {
		case isNull(text):
		case isSet:
			m.decode(text, &elements)
		default:
			m.decode(text, &parts)
		}
		for _, element := range elements {
			parts[element] = json.RawMessage("true")
		}
	}
	var removed []any
	if remove != nil {
		m.decode(remove, &removed)
	}
	for _, name := range removed {
		delete(parts, fmt.Sprint(name))
	}
	maps.DeleteFunc(parts, func(_ string, part json.RawMessage) bool { return isNull(part) })
	var whole any = parts
	if len(parts) == 0 {
		return nil
	} else if isSet {
		whole = slices.Collect(maps.Keys(parts))
	}
	text, err := json.Marshal(whole)
	check(m.t, err)
	return text
}

func isNull(text json.RawMessage) bool { return text == nil || string(text) == "null" }

// store writes the model into a table, so that Cassandra is the judge of what its JSON means.
func (m *model) store(name string) {
	for _, row := range m.byKey {
		maps.DeleteFunc(row.cells, func(_ string, value json.RawMessage) bool { return isNull(value) })
		if len(row.cells) == 0 && (!row.marked || m.isStatic(row)) {
			continue
		}
		var names []string
		var values []any
		for column, value := range row.key {
			if value != nil {
				names, values = append(names, column), append(values, fmt.Sprint(*value))
			}
		}
		for column, value := range row.cells {
			text := string(value)
			if m.typeOf(column) == "decimal" { // which Cassandra would read through a double
				text = `"` + text + `"`
			}
			names, values = append(names, column), append(values, text)
		}
		statement := fmt.Sprintf("INSERT INTO $ks.%s (%s) VALUES (%s)", name, strings.Join(names, ", "), strings.Repeat(", fromJson(?)", len(names))[2:])
		if err := m.db.Query(m.expand(statement), values...).Exec(); err != nil {
			m.t.Fatalf("%v with %s: %v", names, values, err)
		}
	}
}

// verify requires each topic, folded, to equal the tables.
func (w *workload) verify() {
	messages := map[string][]message{"row": w.readPartitions(w.rowTopic), "change": w.readPartitions(w.changeTopic)}
	for _, table := range []*workTable{w.wide, w.flat, w.keys, w.counts} {
		twin, want := table.name+"_twin", w.rows("* FROM $ks."+table.name)
		if len(want) == 0 {
			w.t.Errorf("the workload left %s empty", table.name)
		}
		w.exec(strings.Replace(table.create(twin, "cdc = false"), "counter", "bigint", 1))
		for _, content := range []string{"row", "change"} {
			if content == "change" && table == w.counts {
				continue
			}
			m := &model{w, table, map[string]*modelRow{}}
			for _, message := range messages[content] {
				if message.headers["table"] == w.name+"."+table.name {
					m.apply(content, message)
				}
			}
			m.store(twin)
			got := w.rows("* FROM $ks." + twin)
			if extra, lacking := without(got, want), without(want, got); len(extra)+len(lacking) > 0 {
				w.t.Errorf("%s from content: %s\nonly in the topic: %.3000s\nonly in the table: %.3000s", table.name, content, extra, lacking)
			}
			w.exec("TRUNCATE $ks." + twin)
		}
	}
	wantAll(w.t, transcribe(messages["change"]), `"op":"insert"`, `"op":"update"`, `"op":"delete"`, `"op":"delete_range"`,
		`"op":"delete_partition"`, `"ttl":86400,"expiresAt":`, `"add":`, `"remove":`)
}

// readPartitions is readAll, which on a partitioned Pulsar topic asks the broker before every message.
func (w *workload) readPartitions(topic string) (messages []message) {
	if w.mode.name != onPulsar.name {
		return w.readAll(w.t, topic)
	}
	for partition := range workPartitions {
		messages = append(messages, w.readAll(w.t, fmt.Sprint(topic, "-partition-", partition))...)
	}
	return messages
}

func without(rows, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) }), "\n")
}
