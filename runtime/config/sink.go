package config

import (
	"regexp"
	"slices"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/codec/locale"
	"cqlflow/codec/temporal"
	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

var (
	sectionName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	ignoreModes = map[string]sink.Ignore{"None": sink.IgnoreNone, "Driver": sink.IgnoreDriver, "All": sink.IgnoreAll}
)

func (l *loader) buildSink(c *Config) {
	if connect := l.isConnectFile(); l.usesKafka(connect) {
		c.Kafka = l.kafka(c.Name, connect)
	} else {
		c.Pulsar = l.pulsar(c.Name)
	}
	c.Sink = l.sink()
	l.inputs(c)
}

func (l *loader) sink() sink.Settings {
	return sink.Settings{
		Topics:                l.targets(),
		Route:                 l.route(),
		MaxConcurrentRequests: l.number("maxConcurrentRequests"),
		MaxBatchStatements:    l.number("maxNumberOfRecordsInBatch"),
		MaxBufferedBytes:      l.number("maxBufferedBytes"),
		IgnoreErrors:          l.ignoreErrors(),
		MaxErrorRate:          get[float64](l, "maxErrorRate"),
		UsePublishTime:        l.text("writeTime") == "publish",
		Retry:                 l.retry(),
		Verbose:               l.flag("verbose"),
	}
}

func (l *loader) ignoreErrors() sink.Ignore {
	ignore := ignoreModes[l.text("ignoreErrors")]
	switch tolerance := l.text("errors.tolerance"); {
	case l.given("deadLetterTopic"):
		if tolerance == "none" {
			l.warn("errors.tolerance", "has no effect: with a dead-letter topic, a bad record goes there and the sink carries on")
		}
	case tolerance != "all" || ignore == sink.IgnoreAll:
	case l.given("ignoreErrors"):
		l.warn("errors.tolerance", "has no effect, because ignoreErrors is set")
	default:
		l.warn("errors.tolerance", "records that can never be written will be dropped; set a dead-letter topic to keep them")
		return sink.IgnoreAll
	}
	return ignore
}

func (l *loader) retry() functions.Retry {
	r := functions.Retry{
		InitialInterval: l.duration("retry.initialInterval"),
		MaxInterval:     l.duration("retry.maxInterval"),
		MaxRetries:      l.number("retry.maxRetries"),
	}
	switch {
	case r.InitialInterval <= r.MaxInterval:
	case !l.given("retry.maxInterval"):
		r.MaxInterval = r.InitialInterval
	case !l.given("retry.initialInterval"):
		r.InitialInterval = r.MaxInterval
	case !l.invalid("retry.maxInterval") && !l.invalid("retry.initialInterval"):
		l.fail("retry.maxInterval", "is less than retry.initialInterval")
	}
	return r
}

// sectionTopics lists the topics that have a table section, valid or not, in the file's order.
func (l *loader) sectionTopics() []string {
	var topics []string
	for _, s := range l.order {
		if s.isTableKey() {
			topics = append(topics, s.parts[0])
		}
	}
	return distinct(topics)
}

func distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}

// targets returns the table sections that have a mapping.
func (l *loader) targets() map[string][]sink.Target {
	targets := map[string][]sink.Target{}
	formats := map[string]*cql.Formats{} // nil for a topic whose section is invalid
	for _, topic := range l.sectionTopics() {
		formats[topic] = l.formats("topic." + topic + ".codec.")
		if !sectionName.MatchString(topic) {
			l.fail("topic."+topic, "a section takes the topic's short name, of letters, digits, '.', '_' and '-'; a full name belongs in inputs")
			formats[topic] = nil
		}
	}
	done := map[string]bool{}
	for _, s := range l.under("topic") {
		topic, key := s.parts[0], parentOf(s.canonical)
		if _, hasTable := formats[topic]; !hasTable {
			l.fail("topic."+topic, "has codec settings but no table; add topic.%s.<keyspace>.<table>.mapping", topic)
			s.read = true
		}
		if !s.isTableKey() || done[key] {
			continue
		}
		done[key] = true
		spec := mapping.Spec{Keyspace: s.parts[1], Table: s.parts[2], Formats: formats[topic]}
		if target, ok := l.target(key, spec); ok {
			targets[topic] = append(targets[topic], target)
		}
	}
	return targets
}

func (l *loader) route() *sink.Route {
	if len(l.under("route")) == 0 {
		return nil
	}
	spec := mapping.Spec{Keyspace: unquoteName(l.text("route.keyspace")), Mapping: "auto", Formats: l.formats("route.codec.")}
	target, ok := l.target("route", spec)
	r := &sink.Route{TopicPrefix: l.text("route.topicPrefix"), TablePrefix: l.text("route.tablePrefix"), Target: target}
	if !l.given("route.keyspace") {
		l.fail("route.keyspace", "is required: it says where the routed tables are")
	}
	if !ok || spec.Keyspace == "" || l.invalid("route.topicPrefix") || l.invalid("route.tablePrefix") {
		return nil
	}
	return r
}

// target completes a spec from the settings under key, and reports whether it is whole enough to be held
// against its table, which may show further faults. Defaults stand in for invalid settings.
func (l *loader) target(key string, spec mapping.Spec) (sink.Target, bool) {
	p := key + "."
	if l.given(p + "mapping") {
		spec.Mapping = l.text(p + "mapping")
	}
	spec.Query, spec.Filter, spec.DeleteWhen = l.text(p+"query"), l.text(p+"filter"), l.text(p+"deleteWhen")
	spec.TTL = int64(l.number(p + "ttl"))
	spec.TTLUnit, spec.TimestampUnit = l.unit(p+"ttlTimeUnit"), l.unit(p+"timestampTimeUnit")
	spec.NullToUnset, spec.DeletesEnabled = l.flag(p+"nullToUnset"), l.flag(p+"deletesEnabled")
	spec.InsertOnly, spec.NullToUnsetGiven = l.flag(p+"insertOnly"), l.given(p+"nullToUnset")
	spec.MissingFields, spec.KeyPolicy = l.text(p+"missingFields"), l.text(p+"keyPolicy")
	target := sink.Target{Spec: spec, Consistency: l.consistency(p + "consistencyLevel"), Key: key}
	if mapping.IsMirror(spec.Mapping) && !l.given(p+"consistencyLevel") && !l.given(driver+"basic.request.consistency") {
		target.Consistency = "LOCAL_QUORUM" // so that a repeated list's guard sees the first write
	}

	if spec.Mapping == "" {
		if !l.invalid(p + "mapping") {
			l.fail(p+"mapping", "is required, as in 'id=key, name=value.name', or auto")
		}
		return target, false
	}
	if spec.Formats == nil {
		target.Formats = cql.DefaultFormats()
	}
	for _, problem := range mapping.Check(target.Spec) {
		l.reportKey(p+problem.Setting, problem.Message, problem.Warning)
	}
	return target, !l.invalid(p + "query")
}

func (l *loader) consistency(name string) string {
	if !l.given(name) && l.given(driver+"basic.request.consistency") {
		name = driver + "basic.request.consistency"
	}
	l.excuse("every table has its own consistencyLevel", driver+"basic.request.consistency")
	level := l.text(name)
	switch level {
	case "SERIAL", "LOCAL_SERIAL":
		l.warn(name, "Cassandra takes %s only for the condition of a write, so the write itself uses the matching quorum", level)
	case "ANY", "ONE", "LOCAL_ONE":
		if !l.given(l.bundleKey()) {
			break
		}
		if l.given(name) {
			l.warn(name, "Astra does not write at %s, so LOCAL_QUORUM is used", level)
		}
		return "LOCAL_QUORUM"
	}
	return level
}

func (l *loader) unit(name string) time.Duration {
	unit, err := temporal.ParseUnit(l.text(name))
	if err != nil {
		l.fail(name, "%v", err)
	}
	return unit
}

// formats returns nil if any of the codec keys under prefix is invalid.
func (l *loader) formats(prefix string) *cql.Formats {
	f, valid := cql.DefaultFormats(), true
	check := func(name string, err error) bool {
		if err != nil {
			l.fail(prefix+name, "%v", err)
		}
		valid = valid && err == nil && !l.invalid(prefix+name)
		return err == nil
	}
	if parsed, err := locale.Parse(l.text(prefix + "locale")); check("locale", err) {
		f.Locale = parsed
	}
	if zone, err := temporal.ParseZone(l.text(prefix + "timeZone")); check("timeZone", err) {
		f.Zone = zone
	}
	f.Unit = l.unit(prefix + "unit")
	format := func(name string) *temporal.Format {
		parsed, err := temporal.ParseFormat(l.text(prefix+name), f.Locale, f.Zone, f.Unit)
		check(name, err)
		return parsed
	}
	f.Timestamp, f.Date, f.Time = format("timestamp"), format("date"), format("time")
	if !valid || l.invalid(prefix+"unit") {
		return nil
	}
	return f
}
