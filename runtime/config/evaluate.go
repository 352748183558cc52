package config

import (
	"reflect"
	"strings"

	"cqlflow/runtime/config/document"
)

// evaluate expands and parses the settings that survived layering.
func (l *loader) evaluate() {
	refusedFamilies := map[string]bool{}
	for _, s := range l.order {
		s.text = strings.TrimSpace(s.text)
		switch {
		case s.meansDefault() && s.shape != document.Complex:
		case l.Hosted && (s.server == kafkaServer || s.server == pulsarServer):
			l.warnIfExposed(s)
			l.warn(s.canonical, "has no effect under Pulsar IO, which holds the connection to the broker")
		case s.effect == refused:
			s.read, s.invalid = true, s.def == "" || s.text != s.def
			if s.invalid && !refusedFamilies[s.family()] {
				refusedFamilies[s.family()] = true
				l.fail(s.canonical, "%s", s.doc)
			}
		case s.effect != applied && s.kind == kindText:
			s.value = s.text
		default:
			l.warnIfExposed(s)
			s.invalid = !l.evaluateOne(s)
		}
	}
}

func (l *loader) evaluateOne(s *setting) bool {
	switch {
	case s.shape == document.Complex && s.kind == kindMapping:
		l.fail(s.canonical, "each item of the list must be text, as in `- id=key`; put quotes round one that holds ': '")
		return false
	case s.shape == document.Complex:
		l.fail(s.canonical, "cannot be a list of lists or maps")
		return false
	case s.shape == document.List && s.kind != kindList && s.kind != kindPatterns && s.kind != kindMapping:
		l.fail(s.canonical, "takes one value, not a list; put quotes round a value that starts with [")
		return false
	}
	if s.at.layer != fromSecrets && s.family() != "secrets" {
		text, err := l.expand(s.text, s.secret)
		if err != nil {
			if !l.Offline || s.server == noServer {
				l.fail(s.canonical, "%v", err)
			}
			return false
		}
		s.text = strings.TrimSpace(text)
	}
	if s.meansDefault() {
		return true
	}
	value, err := s.parse(s.text)
	if err != nil {
		l.fail(s.canonical, "%s %v", quote(s.text), err)
		return false
	}
	if items, isList := value.([]string); !isList || len(items) > 0 {
		s.value = value
	}
	return true
}

// meansDefault reports whether the text is empty, for a key that gives that no meaning of its own.
func (s *setting) meansDefault() bool {
	_, isChoice := s.synonyms[""]
	return s.text == "" && !isChoice
}

// warnIfExposed warns of a secret that Pulsar IO will log with the rest of `configs`.
func (l *loader) warnIfExposed(s *setting) {
	isReference := strings.HasPrefix(s.text, "${") && !strings.Contains(s.text, ":-")
	if l.Hosted && s.secret && s.at.layer == fromFile && s.family() != "secrets" && !isReference && !s.isPath() {
		l.report(s.at, s.written, "Pulsar logs `configs` and shows it to `sinks get`; move this value to `secrets`", true)
	}
}

// An excuse says why some settings were not read.
type excuse struct {
	covers func(*setting) bool
	reason string // empty if an error that was reported already explains them
}

// excuse explains any of the settings at or below the names that end up unread.
func (l *loader) excuse(reason string, names ...string) {
	for _, name := range names {
		l.excuses = append(l.excuses, excuse{func(s *setting) bool { return isUnder(s.canonical, name) }, reason})
	}
}

func (l *loader) excuseServer(reason string, to server) {
	l.excuses = append(l.excuses, excuse{func(s *setting) bool { return s.server == to }, reason})
}

// reportUnused reports the settings that had no effect, unless they only restate a default.
func (l *loader) reportUnused() {
	for _, s := range l.order {
		switch {
		case s.read || s.value == nil || s.effect == accepted || s.effect == hostOnly && l.Hosted:
		case s.isDefault():
		case s.effect != applied:
			l.warn(s.canonical, "has no effect here: %s", s.doc)
		case s.outrankedBy != nil:
			if s.outrankedBy.at.layer == s.at.layer {
				l.warn(s.canonical, "has no effect, because %s is set", s.outrankedBy.written)
			}
		default:
			l.reportUnread(s)
		}
	}
}

func (l *loader) reportUnread(s *setting) {
	reason := "the key that it goes with is not set"
	for _, e := range l.excuses {
		if e.covers(s) {
			reason = e.reason
			break
		}
	}
	switch {
	case reason == "":
	case aboutSecurity(s.canonical) && !s.relaxes:
		l.fail(s.canonical, "would have no effect, because %s; a security setting is never ignored, so fix that or remove this key", reason)
	default:
		l.warn(s.canonical, "has no effect, because %s", reason)
	}
}

// checkSecrets makes sure that what Pulsar IO would look up does not go missing in a standalone run.
func (l *loader) checkSecrets() {
	for _, s := range l.under("secrets") {
		s.read = true
		if l.Hosted || l.Offline {
			continue
		}
		name := strings.TrimPrefix(s.parts[0], ".")
		m, known := lookUp(name)
		for !known && name != "" {
			name = parentOf(name) // Kubernetes secrets have a path and a key below the name
			m, known = lookUp(name)
		}
		at := l.places.find("secrets")
		if !known {
			l.report(at, "secrets", "has an entry that names no key, and only Pulsar IO looks secrets up", true)
		} else if !l.given(m.canonical) {
			l.report(at, "secrets", "only Pulsar IO looks secrets up; standalone, give "+m.family()+" as "+variableFor(m.family()), false)
			l.cassandraInvalid = l.cassandraInvalid || m.server == cassandraServer
		}
	}
}

func (s *setting) isDefault() bool { return reflect.DeepEqual(s.value, s.defaultValue()) }
