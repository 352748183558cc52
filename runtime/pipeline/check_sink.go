package pipeline

import (
	"context"
	"maps"
	"slices"
	"strings"

	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
	"cqlflow/mapping/query"
	"cqlflow/runtime/check"
	"cqlflow/runtime/ops"
)

func (in *inspection) meetSink(ctx context.Context) {
	in.meetCassandra(ctx, func(context.Context) error { return nil })
	if in.Schema != nil {
		problems, _ := in.compile(ctx, in.Schema) // a file has no outages
		in.add(problems...)
	}
}

func (in *inspection) checkSink(ctx context.Context) {
	inputs, existing := in.findInputs(ctx)
	if topic := in.Config.DeadLetterTopic; topic != "" {
		in.findTopic(ctx, topic, "dead letters", "deadLetterTopic", willBeCreated)
	}
	topics := slices.Collect(maps.Keys(in.Config.Sink.Topics))
	for _, name := range inputs {
		topics = append(topics, in.shortName(name))
	}
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		in.checkTopicsTables(ctx, topic)
	}
	if in.Sample > 0 {
		in.sample(ctx, existing)
	}
}

// findInputs returns the topics that would be read, and those of them that exist.
func (in *inspection) findInputs(ctx context.Context) (inputs, existing []string) {
	cfg := in.Config
	for _, name := range cfg.Inputs {
		key := in.firstSet("inputs", "inputSpecs", "topics", "topic."+in.shortName(name))
		exists := in.findTopic(ctx, name, "input", key, func(others []string) string {
			others = slices.DeleteFunc(others, func(other string) bool { return other == cfg.DeadLetterTopic || slices.Contains(cfg.Inputs, other) })
			if nearest, slip := check.NearestTopic(name, others); slip {
				in.note(check.Error, key, "the topic %q does not exist%s If not, create it", name, didYouMean(nearest))
			} else {
				in.note(check.Warning, key, "the topic %q does not exist, so nothing arrives until it does%s", name, didYouMean(nearest))
			}
			return "missing"
		})
		if inputs = append(inputs, name); exists {
			existing = append(existing, name)
		}
	}
	if cfg.TopicsPattern == "" {
		return inputs, existing
	}
	var matched, others []string
	if in.askBroker(ctx, "topicsPattern", func(ctx context.Context) (refused bool, err error) {
		matched, others, refused, err = in.broker.MatchTopics(ctx)
		return refused, err
	}) && len(matched) == 0 {
		in.note(check.Warning, "topicsPattern", "%s matches no topic, so nothing arrives until one is made; it must match a whole name, and %s",
			cfg.TopicsPattern, thereAre("topics", others))
	}
	for _, name := range matched {
		if !in.namesInput(in.shortName(name)) {
			in.report.Topics = append(in.report.Topics, check.Topic{Name: ops.Printable(name), Use: "input, by pattern", Status: fine})
			inputs, existing = append(inputs, name), append(existing, name)
		}
	}
	return inputs, existing
}

func thereAre(what string, names []string) string {
	if len(names) == 0 {
		return "there are no " + what
	}
	return "the " + what + " are " + check.Some(names, ", ")
}

// outlines says how a topic is written, as far as that can be known.
func (in *inspection) outlines(ctx context.Context, topic string) (outlines []sink.Outline) {
	if in.Catalog == nil {
		for _, target := range in.Config.Sink.Topics[topic] {
			outlines = append(outlines, sink.Outline{Target: target})
		}
		return outlines
	}
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	outlines, unrouted, err := in.Catalog.Outlines(ctx, topic)
	switch {
	case err != nil:
		in.unreachable("contactPoints", "Cassandra", err)
		in.Catalog = nil // so as to wait only once
	case unrouted == nil, in.Config.Has("topic." + topic): // a section that is at fault has been reported
	case in.Config.Sink.Route != nil:
		in.note(check.Error, "route", "%v", unrouted)
	case !in.namesInput(topic):
		in.note(check.Error, "topicsPattern", "%v; add one, or narrow the pattern", unrouted)
	}
	return outlines
}

func (in *inspection) checkTopicsTables(ctx context.Context, topic string) {
	for _, o := range in.outlines(ctx, topic) {
		table := &cql.Table{Keyspace: o.Keyspace, Name: o.Table}
		route := check.Route{Topic: ops.Printable(topic), Table: ops.Printable(table.String()), How: "at " + o.Consistency}
		for _, statement := range o.Statements {
			route.Statements = append(route.Statements, ops.Printable(strings.Join(strings.Fields(statement.CQL), " ")))
		}
		in.report.Routes = append(in.report.Routes, route)
		if !in.connected {
			continue
		}
		in.checkWritePermissions(&o, table)
		if o.WritesLists && !readsItsWrites(o.Consistency) && in.cluster.HasSeveralReplicas(o.Keyspace) {
			in.note(check.Warning, o.Key+".consistencyLevel", "%s has a non-frozen list and several replicas, so at %s a record that is "+
				"delivered again can double the list's items; set consistencyLevel: LOCAL_QUORUM", table, o.Consistency)
		}
	}
}

func readsItsWrites(consistency string) bool {
	return consistency == "ALL" || strings.HasSuffix(consistency, "QUORUM") || strings.HasSuffix(consistency, "SERIAL")
}

func (in *inspection) checkWritePermissions(o *sink.Outline, table *cql.Table) {
	tables, conditional := []*cql.Table{table}, slices.ContainsFunc(o.Statements, func(s *mapping.Statement) bool { return s.Conditional })
	if q, err := query.Parse(o.Query); o.Query != "" && err == nil {
		tables = q.Tables()
	}
	for _, t := range tables {
		in.require(check.Error, o.Key, "MODIFY", t, "to write it")
		if conditional {
			in.require(check.Error, o.Key, "SELECT", t, "for a conditional write")
		}
	}
}

// require reports a permission that the role is known to lack.
func (in *inspection) require(severity check.Severity, key, permission string, t *cql.Table, purpose string) {
	if in.grants == nil {
		return
	}
	if grant := in.grants.Lacks(permission, t); grant != "" {
		in.note(severity, key, "the role %s has no %s permission on %s, which it needs %s; run: %s",
			in.Config.Cassandra.Username, permission, t, purpose, grant)
	}
}
