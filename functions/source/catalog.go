package source

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/mapping"
)

// discoveredKey is where the settings of tables without a section are.
const discoveredKey = "cdc"

// A Problem is a fault in the configuration that only the tables show.
type Problem struct{ Key, Message string }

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
	version *commitlog.Table
	plans   []*plan // beside streams, for version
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
			problem = &Problem{key, err.Error()}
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

// plans returns the plans for one version of a table.
func (c *catalog) plans(t *commitlog.Table) ([]*plan, error) {
	table, problem := c.capture(t.Table)
	if problem != nil {
		return nil, errors.New(problem.Message)
	}
	if table.version == t {
		return table.plans, nil
	}
	table.version, table.plans = t, nil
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
		table.plans = append(table.plans, p)
	}
	return table.plans, nil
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
// that is named for all tables need only be in one.
func Check(settings *Settings, tables []*cql.Table) (problems []Problem) {
	c := newCatalog(settings, nil)
	for _, t := range tables {
		if settings.DDLTopic != "" {
			if _, err := c.names.ddl(t); err != nil {
				problems = append(problems, Problem{"cdc.ddlTopic", err.Error()})
			}
		}
		table, problem := c.capture(t)
		if problem != nil {
			problems = append(problems, *problem)
		}
		for _, s := range table.streams {
			_, found := newPlan(settings, s, commitlog.NewTable(commitlog.TableID{}, t, nil))
			found = slices.DeleteFunc(found, func(p mapping.Problem) bool { return c.inherits(s, p.Setting) })
			for _, p := range found {
				problems = append(problems, Problem{s.key + "." + p.Setting, p.Message})
			}
		}
	}
	problems = append(problems, checkCommon("cdc.columns", settings.Discovered.Columns, tables)...)
	return append(problems, checkCommon("cdc.excludeColumns", settings.Discovered.ExcludeColumns, tables)...)
}

func checkCommon(key string, columns []string, tables []*cql.Table) (problems []Problem) {
	for _, name := range columns {
		if len(tables) > 0 && !slices.ContainsFunc(tables, func(t *cql.Table) bool { return t.Column(name) != nil }) {
			problems = append(problems, Problem{key, fmt.Sprintf("no captured table has a column %.60q", name)})
		}
	}
	return problems
}
