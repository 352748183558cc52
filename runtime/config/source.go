package config

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

var templatePart = regexp.MustCompile(`%\w+%`)

func (l *loader) buildSource(c *Config) {
	onKafka := l.usesKafka(false)
	if onKafka {
		c.Kafka = l.sourceKafka()
	} else {
		c.Pulsar = l.sourcePulsar()
	}
	c.Sink.Retry = l.retry()
	s := &Source{
		Settings: source.Settings{
			Named:            l.namedTables(c),
			Include:          get[[]*regexp.Regexp](l, "cdc.include"),
			Discovered:       l.capture("cdc", cql.DefaultFormats()),
			TopicTemplate:    l.template("cdc.topicTemplate", "%PREFIX%", "%KEYSPACE%", "%TABLE%"),
			TopicPrefix:      l.text("cdc.topicPrefix"),
			Rename:           l.renames(),
			Topics:           l.newTopics(onKafka),
			DeadLetterTopic:  l.text("deadLetterTopic"),
			KeyIncludesTable: l.flag("cdc.keyIncludesTable"),
			Namespaces:       !onKafka,
			Retry:            c.Sink.Retry,
		},
		Read:           l.text("cdc.read"),
		SkipDamage:     l.text("cdc.onDamage") == "skip",
		FailoverPolicy: l.text("cdc.failoverPolicy"),
		BackfillRate:   l.number("cdc.backfillRate"),
	}
	c.Source = s
	if l.replicas(c); s.Reads {
		s.Directory, s.StateDirectory = l.directories()
	}
	if on, isBool := booleans[strings.ToLower(l.text("cdc.ddlTopic"))]; !isBool {
		s.DDLTopic = l.template("cdc.ddlTopic", "%PREFIX%")
	} else if on {
		l.fail("cdc.ddlTopic", "takes a topic's name, or off")
	}
	l.excuse("cdc.include is not set; it does not apply to tables that have a section", "cdc.exclude")
	if l.given("cdc.include") {
		s.Exclude = get[[]*regexp.Regexp](l, "cdc.exclude")
	} else if len(l.sections) == 0 {
		l.fail("cdc", `no table is configured; set cdc.include, as in 'shop\..*', or add a section topic.<topic>.<keyspace>.<table>`)
	}
	l.checkOwnTopic(c, "deadLetterTopic", s.DeadLetterTopic)
	l.checkOwnTopic(c, "cdc.eventsTopic", s.Exchange.Topic.Name)
	if onKafka {
		l.fitKafka(c.Kafka, s)
	}
}

func (l *loader) directories() (log, state string) {
	log, state = l.text("cdc.directory"), l.text("cdc.stateDirectory")
	if !l.given("cdc.directory") {
		l.fail("cdc.directory", "is required: the node's cdc_raw_directory, such as /var/lib/cassandra/cdc_raw")
	}
	if !l.given("cdc.stateDirectory") {
		l.fail("cdc.stateDirectory", "is required: a directory that outlasts the process, such as /var/lib/cqlflow")
	}
	if inner, err := filepath.Rel(log, state); log != "" && state != "" && err == nil && filepath.IsLocal(inner) {
		l.fail("cdc.stateDirectory", "cannot be in cdc.directory, whose files Cassandra counts and may delete")
	}
	return log, state
}

func (l *loader) namedTables(c *Config) []source.Named {
	var named []source.Named
	l.excuse("no table section is under that topic", "topic")
	for _, s := range distinct(slices.Clone(l.sections)) {
		formats := cmp.Or(l.formats("topic."+s.topic+".codec."), cql.DefaultFormats())
		capture := l.capture(s.key(), formats)
		if _, _, ok := l.splitTopic(c, input{s.topic, "topic." + s.topic}); ok {
			named = append(named, source.Named{Topic: s.topic, Keyspace: s.keyspace, Table: s.table, Capture: capture, Key: s.key()})
		}
	}
	return named
}

// inherited names the setting that applies to a section: its own, else the one under cdc.
func (l *loader) inherited(section, name string) string {
	if own := section + "." + name; l.given(own) {
		return own
	}
	return "cdc." + name
}

func (l *loader) capture(section string, formats *cql.Formats) source.Capture {
	key := func(name string) string { return l.inherited(section, name) }
	c := source.Capture{
		Content:         l.text(key("content")),
		Format:          l.text(key("format")),
		Columns:         l.list(key("columns")),
		ExcludeColumns:  l.list(key("excludeColumns")),
		Mapping:         l.text(key("mapping")),
		Operations:      l.operations(key("operations")),
		Filter:          l.text(key("filter")),
		Tombstones:      l.flag(key("tombstones")),
		Net:             l.duration(key("net")),
		Backfill:        l.flag(key("backfill")),
		MaxMessageBytes: l.number(key("maxMessageBytes")),
		Truncate:        l.text(key("onOversize")) == "truncate",
		Formats:         formats,
	}
	if c.Content == "change" && c.Mapping != "" {
		if c.Mapping = ""; isUnder(key("mapping"), section) {
			l.fail(key("mapping"), "shapes rows, but %s is change; use columns or excludeColumns, or content: row", key("content"))
		}
	}
	return c
}

func (l *loader) operations(name string) []string {
	var operations []string
	for _, item := range l.list(name) {
		if operation := strings.ToLower(item); slices.Contains([]string{"insert", "update", "delete"}, operation) {
			operations = append(operations, operation)
		} else {
			l.fail(name, "%s is not one of insert, update, delete", quote(item))
		}
	}
	return distinct(operations)
}

// template returns a template with its parts in upper case.
func (l *loader) template(name string, parts ...string) string {
	text := templatePart.ReplaceAllStringFunc(l.text(name), strings.ToUpper)
	rest := text
	for _, part := range parts {
		rest = strings.ReplaceAll(rest, part, "")
	}
	if strings.ContainsAny(rest, "%{}") {
		l.fail(name, "%s has a placeholder other than %s", quote(l.text(name)), strings.Join(parts, ", "))
	}
	return text
}

// members returns the settings of a map by their keys in it, which may hold dots.
func (l *loader) members(name, example string) map[string]string {
	members := map[string]string{}
	for _, s := range l.under(name) {
		if member := strings.TrimPrefix(s.parts[0], "."); member == "" {
			l.fail(name, "takes a map, as in {%s}", example)
		} else if !s.invalid {
			members[member] = s.canonical
		}
	}
	return members
}

func (l *loader) renames() map[string]string {
	renames := map[string]string{}
	for member, name := range l.members("cdc.rename", "shop.orders: sales") {
		parts := strings.Split(member, ".")
		for i := range parts {
			parts[i] = unquoteName(parts[i])
		}
		if len(parts) > 2 || slices.Contains(parts, "") {
			l.fail(name, "is not a keyspace, nor keyspace.table")
			continue
		}
		renames[strings.Join(parts, ".")] = l.text(name)
	}
	return renames
}

func (l *loader) newTopics(onKafka bool) functions.TopicSpec {
	spec := functions.TopicSpec{Create: l.flag("cdc.createTopics"), Partitions: 1}
	if !spec.Create {
		l.excuse("cdc.createTopics is false", "cdc.partitions", "cdc.replicationFactor", "cdc.topicConfig")
		return spec
	}
	if spec.Partitions = l.number("cdc.partitions"); !onKafka {
		l.excuse("a Pulsar topic follows the policies of its namespace", "cdc.replicationFactor", "cdc.topicConfig")
		return spec
	}
	spec.ReplicationFactor, spec.Config = max(0, l.number("cdc.replicationFactor")), map[string]string{}
	for member, name := range l.members("cdc.topicConfig", "cleanup.policy: compact") {
		spec.Config[strings.ToLower(member)] = strings.Join(l.list(name), ",")
	}
	return spec
}

// checkOwnTopic requires that a topic's name is valid, and that no table is published there.
func (l *loader) checkOwnTopic(c *Config, key, name string) {
	if name == "" {
		return
	}
	own, _, ok := l.splitTopic(c, input{name, key})
	for _, named := range c.Source.Named {
		if full, _, _ := l.splitTopic(c, input{named.Topic, named.Key}); ok && full == own {
			l.fail(key, "%s is also the topic of %s.%s", quote(name), named.Keyspace, named.Table)
		}
	}
}
