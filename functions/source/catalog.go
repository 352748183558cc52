package source

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/mapping"
	"cqlflow/mapping/reverse"
)

// discoveredKey is where the settings of tables without a section are.
const discoveredKey = "cdc"

// A Problem is a fault in the configuration that only the tables show.
type Problem struct {
	Key, Message string
	Warning      bool
}

// A catalog holds the plans of the tables that have been seen.
type catalog struct {
	names   *namer
	log     *slog.Logger
	tables  map[tableName]*captured
	streams uint64
}

type tableName struct{ keyspace, name string }

type captured struct {
	streams []*stream
	// versions has the plans, beside streams, for the definitions that were used last. The log, a
	// backfill and each reader may be at a different one.
	versions []version
}

const keptVersions = 4

type version struct {
	table *commitlog.Table
	plans []*plan
}

func newCatalog(settings *Settings, log *slog.Logger) *catalog {
	return &catalog{names: newNamer(settings), log: log, tables: map[tableName]*captured{}}
}

// capture gives a table its streams. With an error, they are good for finding more faults.
func (c *catalog) capture(t *cql.Table) (*captured, *Problem) {
	name := tableName{t.Keyspace, t.Name}
	if known := c.tables[name]; known != nil {
		return known, nil
	}
	table := new(captured)
	var problem *Problem
	add := func(capture Capture, topic, key string, err error) {
		c.streams++
		table.streams = append(table.streams, &stream{Capture: capture, topicName: topic, key: key, id: c.streams, lanes: map[string]*lane{}})
		if err != nil {
			problem = &Problem{Key: key, Message: err.Error()}
		}
	}
	for _, named := range c.names.Named {
		if named.Keyspace == t.Keyspace && named.Table == t.Name {
			add(named.Capture, named.Topic, named.Key, c.names.named(named.Topic, t))
		}
	}
	if len(table.streams) == 0 {
		topic, err := c.names.discovered(t)
		add(c.names.Discovered, topic, discoveredKey, err)
	}
	c.tables[name] = table
	return table, problem
}

// A Stream is one table's messages to one topic.
type Stream struct {
	Capture
	Topic string
	Name  string // keyspace.table, as published
	Key   string // of its section, or "cdc"
}

// Streams returns where and how a wanted table is published.
func (s *Settings) Streams(t *cql.Table) (streams []Stream, err error) {
	table, problem := newCatalog(s, nil).capture(t)
	if problem != nil {
		return nil, errors.New(problem.Message)
	}
	for _, stream := range table.streams {
		streams = append(streams, Stream{Capture: stream.Capture, Topic: stream.topicName, Name: s.publishedName(t), Key: stream.key})
	}
	return streams, nil
}

// DDLTopicOf returns the topic of a table's changes of schema, or "" if that is off.
func (s *Settings) DDLTopicOf(t *cql.Table) string {
	if s.DDLTopic == "" {
		return ""
	}
	return newNamer(s).expand(s.DDLTopic, t)
}

// plans returns the plans for one version of a table.
func (c *catalog) plans(t *commitlog.Table) ([]*plan, error) {
	table, problem := c.capture(t.Table)
	if problem != nil {
		return nil, errors.New(problem.Message)
	}
	for _, v := range table.versions {
		if v.table == t {
			return v.plans, nil
		}
	}
	var plans []*plan
	for _, s := range table.streams {
		p, problems := newPlan(c.names.Settings, s, t)
		for _, problem := range problems {
			key := s.key + "." + problem.Setting
			if !problem.Warning {
				return nil, fmt.Errorf("%s cannot be published: %s: %s", t.Table, key, problem.Message)
			}
			if !c.inherits(s, problem.Setting) {
				c.log.Warn(problem.Message+"; going on without it", "key", key)
			}
		}
		plans = append(plans, p)
	}
	table.versions = slices.Insert(table.versions[:min(len(table.versions), keptVersions-1)], 0, version{t, plans})
	return plans, nil
}

// inherits reports whether a stream has a setting from the cdc section, and so in common with
// tables whose columns are different.
func (c *catalog) inherits(s *stream, setting string) bool {
	common := &c.names.Discovered
	switch setting {
	case "columns":
		return slices.Equal(s.Columns, common.Columns)
	case "excludeColumns":
		return slices.Equal(s.ExcludeColumns, common.ExcludeColumns)
	}
	return false
}

// Check returns all that keeps these tables from being published as the settings say. A column
// that is named for all tables need only be in one, and one that was dropped gives a warning.
func Check(settings *Settings, tables []*commitlog.Table) (problems []Problem) {
	c := newCatalog(settings, nil)
	for _, t := range tables {
		if settings.DDLTopic != "" {
			if _, err := c.names.ddl(t.Table); err != nil {
				problems = append(problems, Problem{Key: "cdc.ddlTopic", Message: err.Error()})
			}
		}
		table, problem := c.capture(t.Table)
		if problem != nil {
			problems = append(problems, *problem)
		}
		for _, s := range table.streams {
			_, found := newPlan(settings, s, t)
			found = slices.DeleteFunc(found, func(p mapping.Problem) bool { return c.inherits(s, p.Setting) })
			for _, p := range found {
				problem := Problem{Key: s.key + "." + p.Setting, Message: p.Message}
				if name, ok := droppedIn(p, t); ok {
					problem.Message, problem.Warning = wasDropped(name), true
				}
				problems = append(problems, problem)
			}
		}
	}
	problems = append(problems, checkCommon("cdc.columns", settings.Discovered.Columns, tables)...)
	return append(problems, checkCommon("cdc.excludeColumns", settings.Discovered.ExcludeColumns, tables)...)
}

// droppedIn returns the dropped column whose absence is all that a problem says.
func droppedIn(p mapping.Problem, t *commitlog.Table) (name string, ok bool) {
	for _, name := range t.DroppedNames() {
		if p.Warning && p.Message == reverse.NoColumn(t.Table, name).Error() {
			return name, true
		}
	}
	return "", false
}

func wasDropped(name string) string {
	return fmt.Sprintf("the column %.60q was dropped; going on without it", name)
}

func checkCommon(key string, columns []string, tables []*commitlog.Table) (problems []Problem) {
	for _, name := range columns {
		switch {
		case len(tables) == 0, slices.ContainsFunc(tables, func(t *commitlog.Table) bool { return t.Column(name) != nil }):
		case slices.ContainsFunc(tables, func(t *commitlog.Table) bool { return slices.Contains(t.DroppedNames(), name) }):
			problems = append(problems, Problem{Key: key, Message: wasDropped(name), Warning: true})
		default:
			problems = append(problems, Problem{Key: key, Message: fmt.Sprintf("no captured table has a column %.60q", name)})
		}
	}
	return problems
}
