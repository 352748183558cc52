package config

import (
	"regexp"
	"strings"

	"cqlflow/runtime/config/document"
)

var tableSectionName = regexp.MustCompile(`(?i)^topic\.(.+)\.([^.]+)\.([^.]+)$`)

// A tableSection is what stands between `topic` and a table's keys.
type tableSection struct{ topic, keyspace, table string }

func (s tableSection) key() string { return "topic." + s.topic + "." + s.keyspace + "." + s.table }

// directionOf goes by the file alone, since one environment and one --set serve every file of a run.
func directionOf(entries []document.Entry) direction {
	for _, e := range entries {
		if name, _ := unwrap(e.Key); section(name) == "cdc" {
			return sources
		}
	}
	return sinks
}

// An outline is how a file's keys are nested.
type outline struct {
	parent     map[string]string
	hasMembers map[string]bool
}

func newOutline(entries []document.Entry) outline {
	o := outline{map[string]string{}, map[string]bool{}}
	for _, e := range entries {
		o.parent[e.Key], o.hasMembers[e.Parent] = e.Parent, true
	}
	return o
}

// hidesValue reports a heading such as {provider:JDK}, which YAML reads as one key with no value.
func (o outline) hidesValue(e document.Entry) bool {
	own := strings.TrimPrefix(e.Key, e.Parent)
	return !o.hasMembers[e.Key] && strings.ContainsAny(own, ":=") && !strings.Contains(own, "persistent://")
}

// isTableLevel reports whether an entry stands under `topic`, a topic and a keyspace, each a map of
// its own. That tells a table called "content", under a topic with dots, from the key of that name.
func (o outline) isTableLevel(e document.Entry) bool {
	topic := o.parent[e.Parent]
	root, _ := unwrap(o.parent[topic])
	return strings.EqualFold(root, "topic") && parentOf(parentOf(e.Key)) == topic
}

// addEmptySection takes a name under `topic` that holds nothing: a table, or one of its keys.
func (l *loader) addEmptySection(name string, at place, isTable bool) {
	m, isKey := lookUp(name)
	parts := tableSectionName.FindStringSubmatch(name)
	switch {
	case isKey && len(m.parts) == 1, !strings.Contains(name, "."), !isTable && strings.HasSuffix(strings.ToLower(name), ".codec"):
	case isKey && !isTable:
		l.addSection(m.parts, at)
	case parts != nil:
		l.addSection([]string{parts[1], unquoteName(parts[2]), unquoteName(parts[3])}, at)
	case l.Hosted:
		l.report(at, showName(name), "names no table; Pulsar IO drops nulls, so write an empty table section as `table: {}`", false)
	default:
		l.report(at, showName(name), "names no table; a section is topic.<topic>.<keyspace>.<table>", false)
	}
}

func (l *loader) addSection(parts []string, at place) {
	s := tableSection{parts[0], parts[1], parts[2]}
	l.sections = append(l.sections, s)
	if _, known := l.places.byKey[s.key()]; !known {
		l.places.add(s.key(), at)
	}
}
