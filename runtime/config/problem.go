package config

import (
	"fmt"
	"slices"
	"strings"
)

// A Problem is a fault in the configuration, or a warning about it. It never holds a secret.
type Problem struct {
	File    string // or "--set", "secrets", or an environment variable as "$NAME"
	Line    int    // 0 if there is none
	Key     string // empty if it is about the whole file
	Message string
	Warning bool
}

// String gives the problem as in "orders.yaml:7: warning: jmx: has no effect here".
func (p Problem) String() string {
	var b strings.Builder
	switch {
	case p.Line > 0:
		fmt.Fprintf(&b, "%s:%d: ", p.File, p.Line)
	case p.File != "":
		b.WriteString(p.File + ": ")
	}
	if p.Warning {
		b.WriteString("warning: ")
	}
	if p.Key != "" {
		b.WriteString(p.Key + ": ")
	}
	return b.String() + p.Message
}

// Problems is everything found, in the order of the file.
type Problems []Problem

// Fatal reports whether any problem is more than a warning.
func (ps Problems) Fatal() bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return !p.Warning })
}
