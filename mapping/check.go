package mapping

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/mapping/expression"
	"cqlflow/mapping/query"
)

// A draft is a Spec with its texts parsed, on the way to a Plan.
type draft struct {
	Spec
	problems []Problem

	in      *input
	auto    bool
	mirror  bool
	feeds   []feed
	partial bool // a syntax error hid some entries
	query   *query.Query

	filter, deleteWhen *expression.Program
}

// A feed is an entry with its source, which is nil if that has a problem.
type feed struct {
	entry
	from *source
}

// Check returns the problems of spec that can be found without its table. Compile finds them too.
func Check(spec Spec) []Problem { return newDraft(spec).problems }

func newDraft(spec Spec) *draft {
	d := &draft{Spec: spec, in: newInput(), auto: strings.EqualFold(strings.TrimSpace(spec.Mapping), "auto")}
	if d.Formats == nil {
		d.Formats = cql.DefaultFormats()
	}
	d.TTLUnit, d.TimestampUnit = cmp.Or(d.TTLUnit, time.Second), cmp.Or(d.TimestampUnit, time.Microsecond)
	if d.mirror = IsMirror(d.Mapping); !d.auto && !d.mirror {
		d.parseMapping()
	}
	if d.filter = d.condition("filter", d.Filter); d.mirror {
		d.checkMirror()
		return d
	}
	d.deleteWhen = d.condition("deleteWhen", d.DeleteWhen)
	d.checkChoices()
	d.checkTimes()
	if d.Query != "" {
		d.checkQuery()
	}
	if d.InsertOnly {
		d.checkInsertOnly()
	}
	return d
}

func (d *draft) fail(setting, format string, args ...any) {
	d.problems = append(d.problems, Problem{Setting: setting, Message: fmt.Sprintf(format, args...)})
}

func (d *draft) warn(setting, format string, args ...any) {
	d.problems = append(d.problems, Problem{Setting: setting, Message: fmt.Sprintf(format, args...), Warning: true})
}

func (d *draft) failed() bool {
	return slices.ContainsFunc(d.problems, func(p Problem) bool { return !p.Warning })
}

// failAt reports an error in the part of a setting's text that starts at offset.
func (d *draft) failAt(setting, text string, offset int, err error) {
	d.fail(setting, "%v", Locate(text, offset, err))
}

func (d *draft) parseMapping() {
	if strings.TrimSpace(d.Mapping) == "" {
		d.partial = true
		d.fail("mapping", "a mapping is required: entries such as 'id=key, total=value.total', auto or mirror")
		return
	}
	entries, syntax := parseEntries(d.Mapping, columnSide)
	type target struct {
		column  string
		special bool
	}
	count := map[target]int{}
	for _, e := range entries {
		name := target{e.column, e.isSpecial()}
		if count[name]++; count[name] == 2 {
			d.fail("mapping", "%s is mapped more than once", e.column)
		}
		if from := d.parseSource(e); count[name] == 1 {
			d.feeds = append(d.feeds, feed{e, from})
		}
	}
	if d.partial = syntax != nil; d.partial {
		d.failAt("mapping", d.Mapping, 0, syntax)
	}
}

func (d *draft) parseSource(e entry) *source {
	var s *source
	var err error
	if e.plain {
		s, err = d.in.plainSource(e.source)
	} else if s, err = d.in.expressionSource(e.source, d.Formats); err == nil && s.origin == 0 {
		_, err = s.read()
	}
	if err != nil {
		d.failAt("mapping", d.Mapping, e.at, err)
		return nil
	}
	return s
}

func (d *draft) condition(setting, text string) *expression.Program {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	program, err := expression.Compile(text, expression.Options{Formats: d.Formats, Bind: d.in.conditionLookup, Condition: true})
	if err != nil {
		d.failAt(setting, text, 0, err)
	}
	return program
}

// special returns the entry of __ttl or __timestamp, or nil.
func (d *draft) special(column string) *feed {
	for i := range d.feeds {
		if d.feeds[i].is(column) {
			return &d.feeds[i]
		}
	}
	return nil
}

func (d *draft) checkChoices() {
	if !slices.Contains([]string{"", "error", "unset"}, d.MissingFields) {
		d.fail("missingFields", "%q is not one of error, unset", d.MissingFields)
	}
	if !slices.Contains([]string{"", "key", "value", "position"}, d.KeyPolicy) {
		d.fail("keyPolicy", "%q is not one of key, value, position", d.KeyPolicy)
	} else if d.KeyPolicy != "" && !d.auto {
		d.warn("keyPolicy", "keyPolicy has no effect unless the mapping is auto")
	}
}

func (d *draft) checkTimes() {
	for _, column := range []string{ttlColumn, timestampColumn} {
		if f := d.special(column); f != nil && f.from != nil && f.from.plain && f.from.origin == fromHeader {
			d.warn("mapping", "%s needs a number and %s is text, so every message that has it will fail; use int(%[2]s)",
				column, f.from.text)
		}
	}
	if d.TTL < 0 {
		return
	}
	if _, err := ttlSeconds(d.TTL, d.TTLUnit); err != nil {
		d.fail("ttl", "%v", err)
	}
	if d.Query != "" {
		d.warn("ttl", "ttl is not applied to a query; write USING TTL in the query")
	} else if d.special(ttlColumn) != nil {
		d.warn("ttl", "__ttl in the mapping is used instead of ttl")
	}
}

func (d *draft) checkQuery() {
	var err error
	if d.query, err = query.Parse(d.Query); err != nil {
		d.fail("query", "%v", err)
	}
	if d.DeletesEnabled {
		d.fail("query", "query cannot be used while deletesEnabled is true, as it is by default; set deletesEnabled to false")
	}
	if d.auto {
		d.fail("mapping", "auto cannot be used with query; map each of the query's variables")
	}
	if d.DeleteWhen != "" {
		d.fail("deleteWhen", "deleteWhen cannot be used with query; for a DELETE query, choose the records with filter")
	}
	if d.InsertOnly {
		d.fail("insertOnly", "insertOnly cannot be used with query; write IF NOT EXISTS in the query")
	}
}

func (d *draft) checkInsertOnly() {
	if d.DeleteWhen != "" {
		d.fail("deleteWhen", "deleteWhen cannot be used with insertOnly, which never deletes; skip records with filter")
	}
	if d.special(timestampColumn) != nil {
		d.fail("mapping", "__timestamp cannot be used with insertOnly, because Cassandra times a conditional insert itself")
	}
}
