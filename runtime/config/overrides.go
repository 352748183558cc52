package config

import (
	"regexp"
	"strings"
)

// An Override is a key that --set or the environment gives, as a file could give it.
type Override struct {
	Key, Text string
	// Variable, if not empty, is the environment variable that Text refers to in place of a secret.
	Variable string
}

var (
	bareReference = regexp.MustCompile(`^\$\{(?:\w+|file:[^{}]+)\}$`)
	urlWithLogin  = regexp.MustCompile(`://.*@`)
)

// Overrides returns the known keys that the options set in a sink's file, or a source's. It holds no secret.
func Overrides(o Options, source bool) (overrides []Override) {
	l := newLoader("", o)
	if l.direction = sinks; source {
		l.direction = sources
	}
	l.addOverrides()
	for _, s := range l.order {
		override := Override{Key: s.canonical, Text: strings.TrimSpace(s.text)}
		if s.secret && !s.isPath() && !bareReference.MatchString(override.Text) || urlWithLogin.MatchString(s.text) {
			override.Variable = variableFor(s.canonical)
			override.Text = "${" + override.Variable + "}"
		}
		overrides = append(overrides, override)
	}
	return overrides
}
