package config

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

// A match is a name found in the table.
type match struct {
	*key
	server    server
	direction direction
	// canonical is the name as the table spells it, with its placeholders filled by parts.
	canonical string
	parts     []string
}

// A spelling is one way to write a key.
type spelling struct {
	written string
	match
	pattern *regexp.Regexp // nil unless it has placeholders
}

type keyIndex struct {
	spellings []spelling
	plain     map[string]match // by lower-case spelling
	patterns  []spelling
}

var (
	placeholder = regexp.MustCompile(`<\w+>|\.\*$`)
	// Names are read from the right: only a topic may hold dots.
	placeholderPatterns = strings.NewReplacer(`<topic>`, `(.+)`, `<keyspace>`, `([^.]+)`, `<table>`, `([^.]+)`, `\.\*`, `(\..*|)`)
)

var index = sync.OnceValue(func() *keyIndex {
	x := &keyIndex{plain: map[string]match{}}
	for _, g := range groups {
		for i := range g.keys {
			for n, scope := range g.prefixes() {
				m := match{key: &g.keys[i], server: g.server, direction: cmp.Or(g.keys[i].only, g.only, both), canonical: scope + g.keys[i].name}
				if section(scope) == "route" {
					m.direction = sinks
				}
				for _, written := range spellingsOf(m, n == 0) {
					x.add(spelling{written: written, match: m})
				}
			}
		}
	}
	return x
})

func spellingsOf(m match, withAliases bool) []string {
	all := []string{m.canonical}
	if withAliases {
		all = append(all, m.aliases...)
	}
	for prefix, others := range prefixAliases {
		if rest, ok := strings.CutPrefix(m.canonical, prefix); ok {
			for _, other := range others {
				all = append(all, other+rest)
			}
		}
	}
	return all
}

func (x *keyIndex) add(s spelling) {
	if placeholder.MatchString(s.written) {
		s.pattern = regexp.MustCompile("(?i)^" + placeholderPatterns.Replace(regexp.QuoteMeta(s.written)) + "$")
		x.patterns = append(x.patterns, s)
	} else {
		x.plain[strings.ToLower(s.written)] = s.match
	}
	x.spellings = append(x.spellings, s)
}

// lookUp finds a name in any letter case. What fills its placeholders keeps its case.
func lookUp(name string) (match, bool) {
	if m, ok := index().plain[strings.ToLower(name)]; ok {
		return m, true
	}
	for _, s := range index().patterns {
		found := s.pattern.FindStringSubmatch(name)
		if found == nil {
			continue
		}
		m := s.match
		m.canonical = placeholder.ReplaceAllStringFunc(m.canonical, func(p string) string {
			part := found[1+len(m.parts)]
			if p == "<keyspace>" || p == "<table>" {
				part = unquoteName(part)
			}
			m.parts = append(m.parts, part)
			return part
		})
		return m, true
	}
	return match{}, false
}

// unquoteName removes the optional double quotes of a keyspace or table name.
func unquoteName(name string) string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return name
}

// suits reports whether the key belongs in a file of the given direction.
func (m match) suits(d direction) bool { return m.direction == both || m.direction == d }

// isFamily reports whether the key stands for everything under its name too.
func (k *key) isFamily() bool { return strings.HasSuffix(k.name, ".*") }

// family is the name without what a final .* matched.
func (m match) family() string {
	if !m.isFamily() {
		return m.canonical
	}
	return strings.TrimSuffix(m.canonical, m.parts[len(m.parts)-1])
}
