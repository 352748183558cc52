package config

import (
	"fmt"
	"strings"
	"time"

	"cqlflow/runtime/config/document"
)

// A setting is one key as the user gave it.
type setting struct {
	match
	written string // its name, without the wrapper
	at      place
	wrapped bool // it stood under configs
	shape   document.Shape
	text    string

	value   any  // nil if it is empty or invalid
	invalid bool // and reported
	// read is set once the value has had its effect. Those left over are reported, so that no
	// builder can ignore a key by forgetting it.
	read        bool
	outrankedBy *setting
}

// A loader gathers settings, then builds a Config from them, collecting every problem on the way.
type loader struct {
	Options
	environment map[string]string
	direction   direction // sinks or sources

	settings map[string]*setting // by canonical name
	order    []*setting
	places   places
	// specTopics are the topics named under inputSpecs, some with no setting of their own.
	specTopics []string
	// sections are a source's table sections, some with no setting of their own.
	sections []tableSection
	excuses  []excuse

	problems         Problems
	reported         map[Problem]bool
	cassandraInvalid bool
}

func newLoader(file string, o Options) *loader {
	l := &loader{
		Options:     o,
		environment: map[string]string{},
		settings:    map[string]*setting{},
		places:      places{file: file, byKey: map[string]place{}},
		reported:    map[Problem]bool{},
	}
	for _, variable := range o.Environ {
		name, value, _ := strings.Cut(variable, "=")
		l.environment[name] = value
	}
	return l
}

// get returns a key's value, or its default if it is absent or invalid.
func get[T any](l *loader, name string) T {
	var value any
	if s := l.settings[name]; s != nil {
		s.read, value = true, s.value
	}
	if value == nil {
		m, ok := lookUp(name)
		if !ok {
			panic("config: " + name + " is not in the table of keys")
		}
		value = m.defaultValue()
	}
	if value == nil {
		var zero T
		return zero
	}
	return value.(T)
}

func (k *key) defaultValue() any {
	if k.def == "" {
		return nil
	}
	value, _ := k.parse(k.def) // a test parses every default
	return value
}

func (l *loader) text(name string) string            { return get[string](l, name) }
func (l *loader) secret(name string) Secret          { return Secret(l.text(name)) }
func (l *loader) flag(name string) bool              { return get[bool](l, name) }
func (l *loader) number(name string) int             { return get[int](l, name) }
func (l *loader) list(name string) []string          { return get[[]string](l, name) }
func (l *loader) duration(name string) time.Duration { return get[time.Duration](l, name) }

// passOver keeps text keys that have no effect here from drawing a warning.
func (l *loader) passOver(names ...string) {
	for _, name := range names {
		l.text(name)
	}
}

func (s *setting) given() bool { return s != nil && (s.value != nil || s.invalid) }

// given reports whether the user set a key, validly or not.
func (l *loader) given(name string) bool { return l.settings[name].given() }

func (l *loader) invalid(name string) bool { return l.given(name) && l.settings[name].invalid }

// under returns the given settings at or below a name.
func (l *loader) under(name string) []*setting {
	var found []*setting
	for _, s := range l.order {
		if s.given() && isUnder(s.canonical, name) {
			found = append(found, s)
		}
	}
	return found
}

func isUnder(key, parent string) bool {
	rest, ok := strings.CutPrefix(key, parent)
	return ok && (rest == "" || rest[0] == '.')
}

// pick chooses among keys that mean the same: the one from the highest layer, then the first.
func (l *loader) pick(names ...string) string {
	var best *setting
	for _, name := range names {
		if s := l.settings[name]; s.given() && (best == nil || s.at.layer > best.at.layer) {
			best = s
		}
	}
	if best == nil {
		return names[0]
	}
	for _, name := range names {
		if s := l.settings[name]; s.given() && s != best {
			s.outrankedBy = best
		}
	}
	return best.canonical
}

func (l *loader) fail(name, format string, args ...any) {
	l.reportKey(name, fmt.Sprintf(format, args...), false)
}

func (l *loader) warn(name, format string, args ...any) {
	l.reportKey(name, fmt.Sprintf(format, args...), true)
}

func (l *loader) reportKey(name, message string, warning bool) {
	if s := l.settings[name]; s != nil {
		s.read = true
		if !warning && s.at.layer == fromFile && unquote(s.text) != s.text && s.kind != kindMapping && !s.secret {
			message += "; the quotes round it are part of the value, so remove them"
		}
		l.report(s.at, s.written, message, warning)
		return
	}
	l.report(l.places.find(name), name, message, warning)
}

func (l *loader) report(at place, name, message string, warning bool) {
	p := Problem{File: at.file, Line: at.line, Key: name, Message: message, Warning: warning}
	if l.reported[p] { // Kafka's three clients meet the same shared key
		return
	}
	l.reported[p] = true
	l.problems = append(l.problems, p)
	if !warning && concernsCassandra(name) {
		l.cassandraInvalid = true
	}
}

func concernsCassandra(name string) bool {
	if m, ok := lookUp(name); ok {
		return m.server == cassandraServer
	}
	switch section(name) {
	case "auth", "ssl", "cloud", "datastax-java-driver":
		return true
	}
	return false
}

// section is the first part of a name, in lower case.
func section(name string) string {
	first, _, _ := strings.Cut(name, ".")
	return strings.ToLower(first)
}
