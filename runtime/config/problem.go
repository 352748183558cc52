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

// SpareBroker reports whether the keys of the connections to the broker and the registry were all
// valid. If not, a default may stand in for an address, or for TLS, and nothing should be sent.
func (ps Problems) SpareBroker() bool {
	return !slices.ContainsFunc(ps, func(p Problem) bool {
		if p.Warning {
			return false
		}
		if m, known := lookUp(p.Key); known {
			return m.server == kafkaServer || m.server == pulsarServer || m.family() == "secrets"
		}
		// Any other unknown key is fatal only if it is about security.
		return !isStrictSection(p.Key) && section(p.Key) != "inputspecs"
	})
}

// Has reports whether a key, or any under it, was given.
func (c *Config) Has(key string) bool {
	_, given := c.places.byKey[key]
	return given
}
