package pipeline

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"cqlflow/codec/cql"
	"cqlflow/codec/spelling"
	"cqlflow/functions/merge"
	"cqlflow/functions/source"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/check"
	"cqlflow/runtime/ops"
)

var nodeSettings = &cql.Table{Keyspace: "system_views", Name: "settings"}

// meetSource opens the tables as a run would, and inspects the log from outside, where a run would lock it.
func (in *inspection) meetSource(ctx context.Context) {
	s := in.Config.Source
	o := cdclog.Options{Directory: s.Directory, StateDirectory: s.StateDirectory, Wants: s.Wants, Named: s.Named, Discovers: s.Discovers, Log: in.Log}
	var faults error
	if o.Directory != "" && o.StateDirectory != "" && !in.Offline {
		faults = cdclog.InspectPaths(o)
	}
	problems, _ := in.settingProblems(faults)
	var info cdclog.NodeInfo
	in.capture.noLog, in.capture.node = true, cassandra.NewNode(in.Config.Cassandra, quiet)
	o.Node = in.capture.node
	in.meetCassandra(ctx, func(ctx context.Context) error {
		snapshot, err := o.Node.Schema(ctx)
		if err == nil {
			in.checkPatterns(snapshot)
			info, err = cdclog.Inspect(ctx, o, snapshot)
		}
		found, err := in.settingProblems(err)
		problems = append(problems, found...)
		return err
	})
	in.add(problems...)
	in.adviseOnDirectory(info)
}

// adviseOnDirectory tells whoever gave a wrong directory which one the node has.
func (in *inspection) adviseOnDirectory(info cdclog.NodeInfo) {
	s := in.Config.Source
	if !in.connected || s.Directory == "" {
		return
	}
	in.require(check.Warning, "auth.username", "SELECT", nodeSettings, "to see that CDC is on and how full cdc_raw is")
	in.mu.Lock()
	defer in.mu.Unlock()
	for i, p := range in.findings {
		if p.Key == "cdc.directory" && info.CDCDirectory != "" && !strings.Contains(p.Message, info.CDCDirectory) {
			in.findings[i].Message = strings.TrimSuffix(p.Message, ", such as /var/lib/cassandra/cdc_raw") + " (the node has " + ops.Printable(info.CDCDirectory) + ")"
		}
	}
}

// checkPatterns holds each of cdc.include against the tables, where start-up speaks only if all of them find nothing.
func (in *inspection) checkPatterns(snapshot cdclog.Snapshot) {
	s := in.Config.Source
	named := source.Settings{Named: s.Named}
	var names, alters []string
	for _, schema := range snapshot.Keyspaces {
		for _, row := range schema.Tables {
			if row.View || cdclog.IsSystem(schema.Keyspace) {
				continue
			}
			names = append(names, schema.Keyspace+"."+row.Name)
			if !row.CDC && s.Wants(schema.Keyspace, row.Name) && !named.Wants(schema.Keyspace, row.Name) {
				alters = append(alters, enableCDC(&cql.Table{Keyspace: schema.Keyspace, Name: row.Name}))
			}
		}
	}
	if alters != nil {
		in.note(check.Warning, "cdc.include", "matches tables that do not have CDC, and so are not published; add them to cdc.exclude, or run: %s", check.Some(alters, " "))
	}
	for key, patterns := range map[string][]*regexp.Regexp{"cdc.include": s.Include, "cdc.exclude": s.Exclude} {
		for _, pattern := range patterns {
			if slices.ContainsFunc(names, pattern.MatchString) {
				continue
			}
			text := strings.TrimSuffix(strings.TrimPrefix(pattern.String(), "^(?:"), ")$")
			in.note(check.Warning, key, "%s matches no table; it must match the whole of keyspace.table%s", text, nearestToPattern(text, names))
		}
	}
}

func enableCDC(t *cql.Table) string { return "ALTER TABLE " + t.String() + " WITH cdc = true;" }

// nearestToPattern reads a pattern as a table's name, or as a keyspace's followed by anything.
func nearestToPattern(pattern string, tables []string) string {
	text := strings.ReplaceAll(pattern, `\`, "")
	if nearest := spelling.Nearest(text, tables); nearest != "" && !strings.Contains(text, "*") {
		return didYouMean(nearest)
	}
	var keyspaces []string
	for _, table := range tables {
		keyspaces = append(keyspaces, table[:strings.IndexByte(table, '.')])
	}
	keyspace, _, _ := strings.Cut(text, ".")
	if nearest := spelling.Nearest(keyspace, keyspaces); nearest != "" {
		return `; did you mean '` + nearest + `\..*'?`
	}
	return ", and " + thereAre("tables", tables)
}

func (in *inspection) checkSource(ctx context.Context) {
	s := in.Config.Source
	var tables []*cql.Table
	for _, table := range in.capture.captured {
		tables = append(tables, table.Table)
	}
	for _, named := range s.Named {
		if !slices.ContainsFunc(tables, func(t *cql.Table) bool { return t.Keyspace == named.Keyspace && t.Name == named.Table }) {
			tables = append(tables, &cql.Table{Keyspace: named.Keyspace, Name: named.Table})
		}
	}
	slices.SortFunc(tables, func(a, b *cql.Table) int { return strings.Compare(a.String(), b.String()) })
	for _, table := range tables {
		streams, _ := s.Streams(table) // source.Check has reported a clash
		for _, stream := range streams {
			in.checkStream(ctx, table, stream)
		}
	}
	for _, table := range tables {
		if topic := s.DDLTopicOf(table); topic != "" && s.Merges {
			in.findOutput(ctx, topic, "schema changes", in.firstSet("cdc.ddlTopic", "cdc.createTopics"))
		}
	}
	if s.DeadLetterTopic != "" && s.Merges {
		in.findOutput(ctx, s.DeadLetterTopic, "dead letters", "deadLetterTopic")
	}
	if s.Dedup == "merge" || in.capture.dedup == "merge" {
		key := in.firstSet("cdc.eventsTopic", "cdc.createTopics")
		in.findOutput(ctx, s.Exchange.Topic.Name, "events, from readers to mergers", key)
		in.findOutput(ctx, merge.Heartbeats(s.Exchange).Topic.Name, "readers' heartbeats", key)
	}
}

func (in *inspection) checkStream(ctx context.Context, table *cql.Table, stream source.Stream) {
	s := in.Config.Source
	in.report.Routes = append(in.report.Routes, check.Route{
		Topic: ops.Printable(stream.Topic), Table: ops.Printable(table.String()), How: "content " + stream.Content + ", in " + stream.Format,
	})
	key := stream.Key
	if key == "cdc" {
		key = "cdc.include"
	}
	if s.Merges {
		in.findOutput(ctx, stream.Topic, "changes", key)
	}
	switch {
	case len(table.Columns) == 0: // it does not exist
	case s.Merges && stream.Content == "row":
		in.require(check.Error, key, "SELECT", table, "to read rows back")
	case s.Reads && stream.Backfill:
		in.require(check.Error, key, "SELECT", table, "to backfill")
	case s.Merges && hasNonFrozenList(table):
		in.require(check.Error, key, "SELECT", table, "to read back a list that was edited")
	}
}

func hasNonFrozenList(t *cql.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c cql.Column) bool { return c.Type.Kind == cql.List && c.Type.MultiCell() })
}

func (in *inspection) findOutput(ctx context.Context, topic, use, key string) {
	if in.Config.Source.Topics.Create {
		in.findTopic(ctx, topic, use, key, willBeCreated)
		return
	}
	in.findTopic(ctx, topic, use, key, func(others []string) string {
		nearest, slip := check.NearestTopic(topic, others)
		if !slip {
			nearest = ""
		}
		in.note(check.Error, key, "the topic %q does not exist; create it, or set cdc.createTopics to true%s", topic, didYouMean(nearest))
		return "missing"
	})
}
