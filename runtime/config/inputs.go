package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	kafkaTopic  = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	pulsarTopic = regexp.MustCompile(`^(?:((?:non-)?persistent://)?([\w=:.-]+/[\w=:.-]+/))?([^/\s]+?)(?:-partition-\d+)?$`)
)

// An input is a topic or a pattern, and the key that names it.
type input struct{ text, key string }

// inputs decides what is read, and checks it against the sections and the dead-letter topic.
func (l *loader) inputs(c *Config) {
	topics, patterns := l.askedFor()
	c.TopicsPattern = l.pattern(patterns)
	sections := l.sectionTopics()
	if len(sections) == 0 && len(l.under("route")) == 0 && len(topics) == 0 && !l.given("topics") {
		l.fail("topic", "no table is configured; add topic.<topic>.<keyspace>.<table>.mapping, or a route")
		return
	}
	listed, before := inputsOf("topics", l.list("topics")), len(l.problems)
	if len(topics) == 0 && len(patterns) == 0 && !l.invalid("inputs") && !l.invalid("topicsPattern") {
		topics = l.defaultInputs(listed, sections)
	}
	for _, topic := range listed {
		if _, short, ok := l.splitTopic(c, topic); ok {
			l.requireTable(topic, short, sections)
		}
	}
	fullNames := l.addInputs(c, topics, sections)
	// A misspelt input has its own error, and leaves its section unread too.
	if len(patterns) == 0 && len(c.Inputs) > 0 && len(l.problems) == before {
		for _, topic := range sections {
			if fullNames[topic] == "" && sectionName.MatchString(topic) {
				l.warn("topic."+topic, "has no effect, because %s is not among the inputs", quote(topic))
			}
		}
	}
	if c.DeadLetterTopic = l.text("deadLetterTopic"); c.DeadLetterTopic != "" {
		if full, short, ok := l.splitTopic(c, input{c.DeadLetterTopic, "deadLetterTopic"}); ok && fullNames[short] == full {
			l.fail("deadLetterTopic", "%s is also an input, so bad records would go round for ever", quote(c.DeadLetterTopic))
		}
	}
}

func inputsOf(key string, texts []string) []input {
	var inputs []input
	for _, text := range texts {
		inputs = append(inputs, input{text, key})
	}
	return inputs
}

// askedFor returns the topics and patterns that were asked for outright.
func (l *loader) askedFor() (topics, patterns []input) {
	topics = inputsOf("inputs", l.list("inputs"))
	if pattern := l.text("topicsPattern"); pattern != "" {
		patterns = append(patterns, input{pattern, "topicsPattern"})
	}
	for _, s := range append(l.under("topicToSchemaType"), l.under("inputSpecs")...) {
		if s.name == "topicToSchemaType.<topic>" {
			topics = append(topics, input{s.parts[0], s.canonical})
		} else {
			l.specTopics = append(l.specTopics, s.parts[0])
		}
		isSchemaType := s.name == "topicToSchemaType.<topic>" || s.name == "inputSpecs.<topic>.schemaType"
		if isSchemaType && strings.Contains(l.text(s.canonical), ".") {
			l.fail(s.canonical, "%s", noSerDe)
		}
	}
	for _, name := range distinct(l.specTopics) {
		key := "inputSpecs." + name
		if _, isSetting := lookUp(key); isSetting { // a dotted key that holds a null or a map
			continue
		}
		if l.flag(key + ".regexPattern") {
			patterns = append(patterns, input{name, key})
		} else {
			topics = append(topics, input{name, key})
		}
	}
	return topics, patterns
}

func (l *loader) defaultInputs(listed []input, sections []string) []input {
	if l.given("topics") {
		return listed
	}
	if len(sections) == 0 {
		l.fail("route", "has no topics to route; set topicsPattern or inputs")
	}
	var topics []input
	for _, topic := range sections {
		if sectionName.MatchString(topic) {
			topics = append(topics, input{topic, "topic." + topic})
		}
	}
	return topics
}

func (l *loader) pattern(patterns []input) string {
	if len(patterns) == 0 {
		return ""
	}
	first := patterns[0]
	for _, other := range patterns[1:] {
		if other.text != first.text {
			l.fail(other.key, "is a second pattern, after %s; join them in one with |", first.key)
		}
	}
	if err := checkPattern(first.text); err != nil {
		l.fail(first.key, "%s %v", quote(first.text), err)
		return ""
	}
	return first.text
}

// addInputs fills c.Inputs, and returns the topics' full names by their short ones.
func (l *loader) addInputs(c *Config, topics []input, sections []string) map[string]string {
	fullNames, added := map[string]string{}, map[string]bool{}
	for _, topic := range topics {
		full, short, ok := l.splitTopic(c, topic)
		if !ok {
			continue
		}
		if other := fullNames[short]; other != "" && other != full {
			l.fail(topic.key, "%s and %s share the short name that sections go by; read them with separate sinks", other, full)
			continue
		}
		fullNames[short] = full
		l.requireTable(topic, short, sections)
		if local := topic.text[strings.LastIndexByte(topic.text, '/')+1:]; !added[local] {
			added[local] = true
			c.Inputs = append(c.Inputs, topic.text)
		}
	}
	return fullNames
}

// splitTopic checks a topic's name. Neither result has a partition suffix.
func (l *loader) splitTopic(c *Config, topic input) (full, short string, ok bool) {
	if c.Kafka != nil {
		if ok = kafkaTopic.MatchString(topic.text); !ok {
			l.fail(topic.key, "%s is not a Kafka topic's name: use up to 249 letters, digits, '.', '_' and '-'", quote(topic.text))
		}
		return topic.text, topic.text, ok
	}
	m := pulsarTopic.FindStringSubmatch(topic.text)
	if m == nil {
		l.fail(topic.key, "%s is not a Pulsar topic's name: write topic, tenant/namespace/topic or persistent://tenant/namespace/topic", quote(topic.text))
		return "", "", false
	}
	return cmp.Or(m[1], "persistent://") + cmp.Or(m[2], "public/default/") + m[3], m[3], true
}

func (l *loader) requireTable(topic input, short string, sections []string) {
	routed := len(l.under("route")) > 0
	if slices.Contains(sections, short) || routed && strings.HasPrefix(short, l.text("route.topicPrefix")) {
		return
	}
	advice := "add topic." + short + ".<keyspace>.<table>.mapping"
	if routed {
		advice = "it does not start with route.topicPrefix either"
	} else if len(l.problems) < maxSuggestions {
		if near := nearest(short, sections); near != "" {
			advice = "did you mean " + near + "? Topic names are case-sensitive"
		}
	}
	l.fail(topic.key, "the topic %s has no section; %s", quote(short), advice)
}
