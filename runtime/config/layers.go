package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"cqlflow/runtime/config/document"
)

const environmentPrefix = "CQLFLOW_CFG_"

// unwrap removes Pulsar's `configs` or Kafka Connect's `config` from the start of a name.
func unwrap(name string) (string, bool) {
	if _, known := index().plain[strings.ToLower(name)]; !known && (section(name) == "configs" || section(name) == "config") {
		if _, rest, ok := strings.Cut(name, "."); ok {
			return rest, true
		}
	}
	return name, false
}

func (l *loader) addFile(entries []document.Entry) {
	l.direction = directionOf(entries)
	outline := newOutline(entries)
	for _, e := range entries {
		name, wrapped := unwrap(e.Key)
		at := place{file: l.places.file, line: e.Line}
		switch {
		case strings.HasPrefix(name, "x-"): // a home for anchors
		case e.Repeats > 0:
			l.report(at, showName(name), fmt.Sprintf("is set twice, here and on line %d", e.Repeats), false)
		case e.Shape == document.Heading && outline.hidesValue(e):
			l.report(at, showName(name), "has no value; in YAML, a key ends with a colon and a space", false)
		case e.Shape == document.Heading:
			if _, known := l.places.byKey[name]; !known {
				l.places.add(name, at)
			}
			if l.direction == sources && section(name) == "topic" && !outline.hasMembers[e.Key] {
				l.addEmptySection(name, at, outline.isTableLevel(e))
			}
			if parent, _ := unwrap(e.Parent); strings.EqualFold(parent, "inputSpecs") {
				l.specTopics = append(l.specTopics, name[len(parent)+1:])
			}
		default:
			l.add(&setting{written: name, at: at, wrapped: wrapped, shape: e.Shape, text: e.Text})
		}
	}
}

func (l *loader) addOverrides() {
	for _, name := range slices.Sorted(maps.Keys(l.Secrets)) {
		l.add(&setting{written: name, at: place{layer: fromSecrets, file: "secrets"}, text: l.Secrets[name]})
	}
	for i, set := range l.Sets {
		at := place{layer: fromFlag, file: "--set"}
		name, value, ok := strings.Cut(set, "=")
		if name, _ = unwrap(strings.TrimSpace(name)); !ok || name == "" {
			l.report(at, "", fmt.Sprintf("number %d is not of the form key=value", i+1), false)
			continue
		}
		l.add(&setting{written: name, at: at, text: value})
	}
	// Last, so that it can reach sections that --set made.
	l.addEnvironment()
}

func (l *loader) add(s *setting) {
	var known bool
	s.match, known = lookUp(s.written)
	switch {
	case !known && l.direction == sources && section(s.written) == "topic" && s.text == "" && s.shape != document.Complex:
		l.addEmptySection(s.written, s.at, false)
		return
	case !known:
		l.reportUnknown(s)
		return
	case s.secret && s.isFamily():
		s.written = s.family() // the rest may be a piece of the secret
	}
	if !s.suits(l.direction) && s.effect != refused {
		l.reportMisplaced(s)
		return
	}
	if l.direction == sources && s.isTableKey() {
		l.addSection(s.parts, s.at)
	}
	old := l.settings[s.canonical]
	switch {
	case old == nil:
		l.settings[s.canonical] = s
		l.order = append(l.order, s)
	case l.replaces(s, old):
		*old = *s
	default:
		return
	}
	l.places.add(s.canonical, s.at)
}

// replaces decides between two settings of one key, and reports them if neither should win.
func (l *loader) replaces(s, old *setting) bool {
	switch {
	case s.at.layer != old.at.layer:
		return s.at.layer > old.at.layer
	case s.at.layer == fromFlag:
		return true
	case s.wrapped != old.wrapped && (s.text == old.text || s.canonical == "name"):
		return old.wrapped // both hosts name the sink from outside the wrapper
	}
	message := "is set twice, here and " + old.at.String()
	if old.written != s.written {
		message += " as " + old.written
	}
	l.report(s.at, s.written, message, false)
	return false
}

func (l *loader) addEnvironment() {
	var names map[string][]string
	for _, variable := range slices.Sorted(maps.Keys(l.environment)) {
		rest, ok := strings.CutPrefix(strings.ToUpper(variable), environmentPrefix)
		if !ok {
			continue
		}
		if names == nil {
			names = l.environmentNames()
		}
		at := place{layer: fromEnvironment, file: "$" + variable}
		switch found := names[squash(rest)]; len(found) {
		case 0:
			l.reportUnknownVariable(at, rest, names)
		case 1:
			l.add(&setting{written: found[0], at: at, text: l.environment[variable]})
		default:
			l.report(at, "", "could mean "+strings.Join(found, " or ")+"; use --set instead", false)
		}
	}
}

// environmentNames gives every key that a variable can set, by its squashed spellings.
func (l *loader) environmentNames() map[string][]string {
	names := map[string][]string{}
	add := func(written, canonical string) {
		if squashed := squash(written); !slices.Contains(names[squashed], canonical) {
			names[squashed] = append(names[squashed], canonical)
		}
	}
	for _, s := range index().spellings {
		if !strings.Contains(s.written, "<") {
			add(s.written, strings.TrimSuffix(s.canonical, ".*"))
		}
	}
	sections := slices.Clone(l.sections)
	for _, s := range l.order {
		add(s.canonical, s.canonical)
		if s.isTableKey() {
			sections = append(sections, tableSection{s.parts[0], s.parts[1], s.parts[2]})
		}
	}
	for _, table := range distinct(sections) {
		for _, k := range tableKeyNames(l.direction) {
			add(table.key()+"."+k, table.key()+"."+k)
		}
		for _, k := range codecKeys {
			name := "topic." + table.topic + ".codec." + k.name
			add(name, name)
		}
	}
	return names
}

// isTableKey reports whether the setting's parts are a topic, a keyspace and a table.
func (s *setting) isTableKey() bool { return len(s.parts) == 3 }

// squash drops letter case and separators.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
