package verify

import (
	"cmp"
	"fmt"
	"strings"

	"cqlflow/codec/cql"
)

// A doubt is why a row that differs is not called a difference.
type doubt uint8

const (
	certain doubt = iota
	changing
	lostHistory
	expiring
	unordered
	truncated
	snapshotMarker
	projected
	filtered
	collided
	doubts
)

var doubtTexts = [doubts]string{
	changing:       "still changing at the last look",
	lostHistory:    "the messages that would tell may be gone from the topic",
	expiring:       "a TTL may have run out",
	unordered:      "the messages do not show which of two writes won",
	truncated:      "a value was truncated to fit its message",
	snapshotMarker: "only the key is left, and a snapshot does not show whether the row outlives its values",
	projected:      "the published columns are all null, so the row depends on others",
	filtered:       "the filter leaves out the table's row",
	collided:       "Avro's microseconds give several rows one key",
}

// A verdict is what one look says of one row.
type verdict uint8

const (
	absent verdict = iota // from both
	agrees
	unjudged
	onlyInTopic
	onlyInTable
	different
)

type finding struct {
	verdict verdict
	doubt   doubt      // if unjudged
	columns []mismatch // if different
}

type mismatch struct {
	column       int
	topic, table []byte
}

func doubted(d doubt) finding { return finding{verdict: unjudged, doubt: d} }

// judge compares a folded row, or the static columns, with the table's. Stored is beside the table's
// columns, or nil if it has no such row.
func (f *fold) judge(static bool, stored [][]byte, read window) finding {
	marker := f.outcome(&f.marker, read)
	alive := marker.data != nil
	surelyAlive := alive && !marker.expiring && cmp.Or(f.doubt, marker.doubt) == certain
	// What could make the row absent though alive, or there though not.
	presenceDoubt := cmp.Or(f.doubt, marker.doubt)
	var found finding
	topicHasValue, tableHasValue := false, false
	for _, i := range f.columnsOf(static) {
		e := f.expect(i, read)
		if e.data != nil {
			alive, topicHasValue = true, true
			surelyAlive = surelyAlive || !e.expiring && (e.doubt == certain || e.doubt == truncated || e.doubt == lostHistory)
		}
		if e.doubt != lostHistory && e.doubt != truncated {
			presenceDoubt = cmp.Or(presenceDoubt, e.doubt)
		}
		if stored == nil {
			continue
		}
		tableHasValue = tableHasValue || stored[i] != nil
		switch {
		case f.equal(f.table.Columns[i].Type, e.data, stored[i]):
		case e.doubt != certain:
			found.doubt = e.doubt
		case e.expiring && stored[i] == nil:
			found.doubt = expiring
		default:
			found.columns = append(found.columns, mismatch{i, e.data, stored[i]})
		}
	}
	switch {
	case stored == nil && !alive:
		return finding{verdict: absent}
	case stored == nil && !surelyAlive:
		return doubted(cmp.Or(presenceDoubt, expiring))
	case stored == nil && f.projects && f.wholeRows && !topicHasValue:
		return doubted(projected)
	case stored == nil:
		return finding{verdict: onlyInTopic}
	case !alive:
		return f.judgeStray(presenceDoubt, tableHasValue, len(found.columns) > 0)
	case len(found.columns) > 0:
		found.verdict = different
	case found.doubt != certain:
		found.verdict = unjudged
	default:
		found.verdict = agrees
	}
	return found
}

// judgeStray is for a row that the table has and the topic does not.
func (f *fold) judgeStray(presenceDoubt doubt, hasValue, surelyDiffers bool) finding {
	switch {
	case f.mayLackWrites():
		return doubted(lostHistory)
	case surelyDiffers:
	case presenceDoubt != certain:
		return doubted(presenceDoubt)
	case f.mayBeKept != certain:
		return doubted(f.mayBeKept)
	case f.projects && !hasValue:
		return doubted(projected)
	}
	return finding{verdict: onlyInTable}
}

// word names a difference from the side of whichever is meant to be the copy.
func (v *verifier) word(found verdict) string {
	switch {
	case found == different:
		return "different"
	case (found == onlyInTopic) == v.topicIsCopy:
		return "extra"
	}
	return "missing"
}

func (s *subject) explain(found *finding) string {
	switch found.verdict {
	case onlyInTopic:
		return "in " + s.topicLabel() + ", not in the table"
	case onlyInTable:
		return "in the table, not in " + s.topicLabel()
	}
	parts := make([]string, len(found.columns))
	for i, m := range found.columns {
		c := &s.table.Columns[m.column]
		table, topic := contrast(spell(c.Type, m.table), spell(c.Type, m.topic))
		parts[i] = fmt.Sprintf("%s is %s in the table and %s in %s", cql.QuoteName(c.Name), table, topic, s.topicLabel())
	}
	return strings.Join(parts, "; ")
}

const (
	maxValueText = 200
	maxKeyText   = 1000
)

func spell(t *cql.Type, data []byte) string {
	text, err := cql.AppendLiteral(nil, t, data)
	if err != nil {
		return fmt.Sprintf("0x%x", data)
	}
	return string(text)
}

func literal(t *cql.Type, data []byte) string { return excerpt(spell(t, data), 0, maxKeyText) }

// contrast shortens two long texts to the stretch where they part.
func contrast(a, b string) (_, _ string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	from := 0
	if max(len(a), len(b)) > maxValueText && same > maxValueText/2 {
		from = same - maxValueText/4
	}
	return excerpt(a, from, maxValueText), excerpt(b, from, maxValueText)
}

func excerpt(text string, from, length int) string {
	part := text[from:min(len(text), from+length)]
	if from+length < len(text) {
		part += "…"
	}
	if from > 0 {
		part = "…" + part
	}
	return strings.ToValidUTF8(part, "")
}
