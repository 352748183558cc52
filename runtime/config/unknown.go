package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxSuggestions bounds the time spent on a file that is not a configuration at all.
const maxSuggestions = 200

var (
	wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	securityWord = regexp.MustCompile(`(?:^|[^a-z])(?:ssl|m?tls|sasl|o?auth(?:$|[^o]|ori)|secur|cert|cipher|trust|bearer|jaas|kerberos|gssapi|user_?(?:name|$))` +
		`|passw|secret|webhook|credential|crypt|key_?store|(?:api|private)[_.-]?key|token$`)
	plainName = regexp.MustCompile(`^[\pL\pN_."/ -]*`)
)

func snakeCase(name string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(name, "${1}_$2"))
}

func aboutSecurity(name string) bool { return securityWord.MatchString(snakeCase(name)) }

// variableFor gives the environment variable that sets a key.
func variableFor(name string) string {
	return environmentPrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(snakeCase(name)))
}

// showName cuts a name where a value may have run into it, as in "password:hunter2".
func showName(name string) string {
	for parent := parentOf(name); parent != ""; parent = parentOf(parent) {
		if m, ok := index().plain[strings.ToLower(parent)]; ok && m.secret {
			return parent + "..."
		}
	}
	shown := plainName.FindString(name)
	if first, _, spaced := strings.Cut(shown, " "); spaced && aboutSecurity(first) {
		shown = first
	}
	if shown = shown[:min(len(shown), 200)]; shown != name {
		return strings.ToValidUTF8(shown, "") + "..."
	}
	return name
}

func isStrictSection(name string) bool {
	return slices.Contains([]string{"topic", "route", "cdc", "auth", "ssl"}, section(name))
}

func (l *loader) reportUnknown(s *setting) {
	if section(s.written) == "topic" {
		l.report(s.at, showName(s.written), explainTopicKey(s.written, tableKeyNames(l.direction)), false)
		return
	}
	name, near := showName(s.written), ""
	if len(l.problems) < maxSuggestions {
		near = nearestKey(s.written, l.direction)
	}
	message := "unknown key"
	switch {
	case isSection(s.written):
		if s.text == "" {
			return
		}
		l.report(s.at, name, "holds keys, not a value or a list; write each as `key: value`, with a space after the colon", false)
		return
	case near != "":
		message += "; did you mean " + near + "?"
	case section(name) == "datastax-java-driver":
		message = "this setting of the Java driver has no counterpart here"
	case s.at.line > 0 && strings.Trim(s.text, "=") == "" && !strings.Contains(name, "."):
		// It may be the second line of a secret whose first lacks its backslash.
		name, message = "", "this line holds no known key and no value"
	}
	strict := isStrictSection(s.written) || isStrictSection(near) || aboutSecurity(s.written) || aboutSecurity(near)
	l.report(s.at, name, message, !strict)
	l.cassandraInvalid = l.cassandraInvalid || strict && concernsCassandra(near)
}

// reportMisplaced reports a sink's key in a source's file, or the reverse. One environment and one
// --set serve every file of a run, so those may be meant for another.
func (l *loader) reportMisplaced(s *setting) {
	if s.text == "" || s.at.layer == fromEnvironment {
		return
	}
	message := "is a source's key, and without a cdc section this file is a sink"
	if l.direction == sources {
		message = "is a sink's key, and its cdc section makes this file a source"
	}
	strict := s.at.layer == fromFile && (isStrictSection(s.canonical) || aboutSecurity(s.canonical))
	l.report(s.at, s.written, message, !strict)
}

// tableKeyNames lists what a table section may hold.
func tableKeyNames(d direction) []string {
	if d == sources {
		return append(namesOf(captureKeys), "mapping", "filter")
	}
	return namesOf(tableKeys)
}

// isSection reports whether a name is the parent of keys, and no key itself.
func isSection(name string) bool {
	name = strings.ToLower(name)
	return name == "configs" || name == "config" || slices.ContainsFunc(index().spellings, func(s spelling) bool {
		return len(s.written) > len(name) && s.written[len(name)] == '.' && strings.EqualFold(s.written[:len(name)], name)
	})
}

func explainTopicKey(name string, tableNames []string) string {
	const shape = "a table's keys are topic.<topic>.<keyspace>.<table>.<setting>, and a topic's are topic.<topic>.codec.<setting>"
	parent := parentOf(name)
	last := strings.TrimPrefix(name, parent+".")
	if m, ok := lookUp(parent); ok {
		return "unknown key: " + m.name + " takes text, not a map"
	}
	switch table, codec := nearest(last, tableNames), nearest(last, namesOf(codecKeys)); {
	case strings.HasSuffix(strings.ToLower(parent), ".codec"):
		if codec != "" && !strings.EqualFold(codec, last) {
			return "unknown key; did you mean " + parent + "." + codec + "?"
		}
		return "unknown key; a topic's codec has " + strings.Join(namesOf(codecKeys), ", ")
	case strings.Count(name, ".") < 4 || strings.EqualFold(table, last) || strings.EqualFold(codec, last):
		return "unknown key; " + shape
	case table != "":
		return "unknown key; did you mean " + parent + "." + table + "?"
	}
	return "unknown key; a table has " + strings.Join(tableNames, ", ")
}

func namesOf(keys []key) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

// nearestKey finds the key that a name misspells, or that it is with its start left off or added.
func nearestKey(name string, d direction) string {
	if first, rest, ok := strings.Cut(name, "."); ok {
		if m, known := lookUp(nearest(first, []string{"topic", "cdc"}) + "." + rest); known {
			return m.canonical
		}
	}
	var names []string
	for _, s := range index().spellings {
		if !strings.Contains(s.written, "<") && s.suits(d) {
			names = append(names, strings.TrimSuffix(s.written, ".*"))
		}
	}
	lower := strings.ToLower(name)
	if i := slices.IndexFunc(names, func(n string) bool { return strings.HasSuffix(strings.ToLower(n), "."+lower) }); i >= 0 {
		return names[i]
	}
	if near := nearest(name, names); near != "" {
		return near
	}
	_, rest, _ := strings.Cut(lower, ".")
	if m, ok := index().plain[rest]; ok && m.effect == applied {
		return m.canonical
	}
	return ""
}

// nearest returns the closest candidate, or nothing if none is close.
func nearest(name string, candidates []string) string {
	name = squash(name)
	best, limit := "", min(max(2, len(name)/3), 5)
	for _, candidate := range candidates {
		squashed := squash(candidate)
		if len(squashed) > len(name)+limit || len(name) > len(squashed)+limit {
			continue
		}
		if d := levenshtein.ComputeDistance(name, squashed); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// reportUnknownVariable is given the variable without its prefix, and the keys by squashed name.
func (l *loader) reportUnknownVariable(at place, variable string, names map[string][]string) {
	dotted := strings.ToLower(strings.ReplaceAll(variable, "_", "."))
	message, strict := "matches no key", aboutSecurity(dotted) || isStrictSection(dotted)
	if section(dotted) == "topic" {
		// One environment serves every file of a run, so another file may have the section.
		message += " of a section in this file"
		strict = slices.ContainsFunc(l.order, func(s *setting) bool {
			return s.isTableKey() && strings.HasPrefix(squash(variable), "topic"+squash(s.parts[0]))
		})
	}
	if near := nearest(variable, slices.Sorted(maps.Keys(names))); near != "" {
		message += "; did you mean " + variableFor(names[near][0]) + "?"
		strict = strict || section(dotted) != "topic" && aboutSecurity(names[near][0])
	}
	l.report(at, "", message, !strict)
	l.cassandraInvalid = l.cassandraInvalid || strict && concernsCassandra(dotted)
}
