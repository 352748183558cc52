package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cqlflow/codec/cql"
	"cqlflow/runtime/config"
)

// A Starter is what is known for a first file. Overrides take the place of anything that it would choose.
type Starter struct {
	Name, Topic string
	Table       *cql.Table
	Datacenter  string
	Overrides   []config.Override

	NeedsQuorum bool // of a sink: the table has non-frozen lists, and several replicas

	// Of a source:
	Directory      string // empty if the node does not say
	StateDirectory string
	Preparations   []string // what must be done before it can run
}

// A draft is a file being written, with the overrides that it has yet to use.
type draft struct {
	strings.Builder
	unused []config.Override
}

func (d *draft) line(depth int, format string, args ...any) {
	d.WriteString(strings.TrimRight(strings.Repeat("  ", depth)+fmt.Sprintf(format, args...), " ") + "\n")
}

func (d *draft) has(key string) bool {
	return slices.ContainsFunc(d.unused, func(o config.Override) bool { return o.Key == key })
}

// set writes the key parent+name, with any override in place of value. It leaves out one with no value.
func (d *draft) set(depth int, parent, name, value, comment string) {
	value = literal(value)
	if i := slices.IndexFunc(d.unused, func(o config.Override) bool { return o.Key == parent+name }); i >= 0 {
		if value = d.unused[i].Text; d.unused[i].Variable != "" {
			comment = "a secret: export this variable, or write ${file:PATH}"
		}
		d.unused = slices.Delete(d.unused, i, i+1)
	}
	if comment != "" {
		comment = "# " + comment
	}
	if value != "" {
		d.line(depth, "%-*s  %s", 40-2*depth, scalar(name)+": "+scalar(value), comment)
	}
}

// literal keeps text from being read as a reference.
func literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

var (
	plainScalar = regexp.MustCompile(`^[\w/$](?:[\w./:=,${}-]*[\w/}])?$`)
	bareName    = regexp.MustCompile(`^[A-Za-z]\w*$`)
)

// scalar writes text as YAML, on one line.
func scalar(text string) string {
	switch quoted := strconv.Quote(text); {
	case plainScalar.MatchString(text) && !strings.EqualFold(text, "null"):
		return text
	case strings.IndexFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) >= 0:
		return quoted
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// begin writes the head of a file, and its connections.
func (s *Starter) begin(purpose, contactComment, trial string) *draft {
	d := &draft{unused: slices.Clone(s.Overrides)}
	d.line(0, "# %s", purpose)
	for _, step := range s.Preparations {
		d.line(0, "# First, %s", step)
	}
	d.line(0, "#\n#   cqlflow check FILE%s\n#   cqlflow run FILE", trial)
	d.set(0, "", "name", s.Name, "")
	d.line(0, "configs:")
	if !d.has("cloud.secureConnectBundle") {
		d.set(1, "", "contactPoints", "127.0.0.1", contactComment)
		d.set(1, "", "port", "", "")
		d.set(1, "", "loadBalancing.localDc", s.Datacenter, "")
	}
	if !d.has("auth.username") {
		d.line(1, "# auth.username: cqlflow\n  # auth.password: ${CASSANDRA_PASSWORD}")
	}
	d.set(1, "", "auth.username", "", "")
	d.set(1, "", "auth.password", "", "")
	d.line(0, "")
	if slices.ContainsFunc(d.unused, func(o config.Override) bool { return strings.HasSuffix(o.Key, ".bootstrap.servers") }) {
		d.set(1, "", "kafka.bootstrap.servers", "", "or pulsar.serviceUrl: pulsar://127.0.0.1:6650")
	} else {
		d.set(1, "", "pulsar.serviceUrl", "pulsar://127.0.0.1:6650", "or kafka.bootstrap.servers: 127.0.0.1:9092")
		d.set(1, "", "pulsar.adminUrl", "", "")
	}
	d.line(0, "")
	return d
}

// section opens the table's section, and returns what its keys begin with.
func (s *Starter) section(d *draft) string {
	d.line(1, "topic:")
	for i, level := range [][2]string{{s.Topic, "topic"}, {s.Table.Keyspace, "keyspace"}, {s.Table.Name, "table"}} {
		d.line(2+i, "%-*s  # %s", 36-2*i, scalar(level[0])+":", level[1])
	}
	return "topic." + s.Topic + "." + s.Table.Keyspace + "." + s.Table.Name + "."
}

func (d *draft) finish() string {
	if len(d.unused) > 0 {
		d.line(0, "")
	}
	for len(d.unused) > 0 {
		d.set(1, "", d.unused[0].Key, "", "")
	}
	return d.String()
}

// Sink returns a file that writes the topic into the table.
func (s *Starter) Sink() string {
	d := s.begin(fmt.Sprintf("Writes the topic %s into the table %s.", s.Topic, s.Table), "any nodes of the cluster", " --sample 5")
	d.line(1, "# Records that can never be written go here, with the reason. See `cqlflow dlq`.")
	d.set(1, "", "deadLetterTopic", s.Topic+"-dlq", "")
	d.line(0, "")
	section := s.section(d)
	d.line(5, "# `auto` fills each column from the field of its name, in the value or, for the primary")
	d.line(5, "# key, in the key. A missing field leaves its column alone, and a null value deletes the row.")
	if s.Table.HasCounter() {
		d.line(5, "# A field is added to its counter, so a record that is delivered twice counts twice.")
	}
	d.set(5, section, "mapping", "auto", "")
	d.line(5, "# Or say where each column comes from:")
	d.line(5, "# mapping:")
	roles := map[cql.Role]string{cql.PartitionKey: ", partition key", cql.Clustering: ", clustering", cql.Static: ", static"}
	for _, c := range s.Table.Columns {
		d.line(5, "#   - %-24s  # %s%s", scalar(literal(mappingEntry(c.Name))), strings.Join(strings.Fields(c.Type.String()), " "), roles[c.Role])
	}
	if s.NeedsQuorum {
		d.set(5, section, "consistencyLevel", "LOCAL_QUORUM", "at less, a repeat could double a list")
	} else {
		d.set(5, section, "consistencyLevel", "", "")
	}
	return d.finish()
}

func mappingEntry(column string) string {
	if bareName.MatchString(column) {
		return column + "=value." + column
	}
	column = strings.ReplaceAll(column, `"`, `""`)
	return `"` + column + `"="value.` + column + `"`
}

// Source returns a file that publishes the table's changes on the topic.
func (s *Starter) Source() string {
	d := s.begin(fmt.Sprintf("Publishes the rows of the table %s, and then its changes, on the topic %s.\n# Run one beside each node.", s.Table, s.Topic),
		"the node whose log is read", "\n#   cqlflow tail FILE")
	d.line(1, "cdc:")
	comment := "the node's cdc_raw_directory"
	if s.Directory == "" {
		comment = "a guess: give the node's cdc_raw_directory"
	}
	d.line(2, "# Segments are deleted from here once the broker has their changes, so one source serves all of a node's tables.")
	d.set(2, "cdc.", "directory", cmp.Or(s.Directory, "/var/lib/cassandra/cdc_raw"), comment)
	d.set(2, "cdc.", "stateDirectory", s.StateDirectory, "the position in the log; keep it")
	d.line(0, "")
	section := s.section(d)
	if s.Table.HasCounter() {
		d.line(5, "# `row` sends the row as it is now, or null once it is gone. Counters have no other form.")
	} else {
		d.line(5, "# `row` sends the row as it is now, or null once it is gone. `change` sends what was written.")
	}
	d.set(5, section, "content", inherited(d, "content", "row"), "")
	d.set(5, section, "format", inherited(d, "format", "json"), "or avro")
	return d.finish()
}

// inherited gives a table the value that an override sets for all tables, which its own would hide.
func inherited(d *draft, name, otherwise string) string {
	if i := slices.IndexFunc(d.unused, func(o config.Override) bool { return o.Key == "cdc."+name }); i >= 0 {
		return d.unused[i].Text
	}
	return otherwise
}
