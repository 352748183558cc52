package sink

import (
	"strings"
	"testing"
	"time"

	"cqlflow/functions"
)

// A book drives a ledger as the sink does. Receipts count from 1.
type book struct {
	*ledger
	ties    *tieTable
	entries []*entry
}

func newBook() *book {
	a := functions.NewAssignment("in", time.Now(), functions.NewLease(time.Now().Add(time.Hour)))
	return &book{ledger: &ledger{assignment: a, heldSince: time.Now()}, ties: newTieTable()}
}

// enter takes a record for a row, and returns its write time if it has a time of its own.
func (b *book) enter(row uint64, millis int64) int64 {
	e := &entry{record: &functions.Record{Receipt: int64(len(b.entries) + 1)}, settled: true}
	b.entries = append(b.entries, e)
	b.take(e, millis, 0)
	if millis == 0 {
		return 0
	}
	return b.ties.raise(b.ledger, row, func() uint64 { return row }, millis)
}

func (b *book) acknowledged(now time.Time, listened time.Duration, final bool) int64 {
	b.advance()
	receipt, _ := b.release(now, listened, final)
	return receipt
}

func TestLedgerCuts(t *testing.T) {
	// A record is a letter for its row and a digit for its time, 0 for none. One with ? is unsettled,
	// and one with ! is passed over.
	for name, c := range map[string]struct {
		records  string
		listened time.Duration
		final    bool
		want     int64
	}{
		"without times, all that is settled":       {"a0 a0 a0", 0, false, 3},
		"but nothing past an unsettled record":     {"a0 a0? a0", tieWait, true, 1},
		"a cut waits for ties to show":             {"a1 a2 a3", tieWait - 1, false, 0},
		"an idle run has ended":                    {"a1 a2 a2", tieWait, false, 3},
		"a run is not cut before it is all done":   {"a1 a2 b2 c2?", tieWait, false, 1},
		"a tie spans another time":                 {"a1 b2 c3 b2?", tieWait, false, 1},
		"equal times on other rows do not":         {"a1 b2 c3 d2?", tieWait, false, 3},
		"no tie reaches back past the first time":  {"a0 a0 a1 a1?", tieWait, false, 2},
		"at the end, cuts do not wait":             {"a1 a2 a3 a3", 0, true, 2},
		"the next record shows that a run is over": {"a1 a1 a2!", 0, true, 2},
		"or that it is not":                        {"a1 a2 b2!", tieWait, true, 1},
		"times that went back may do so again":     {"a2 b1 c3 d4!", 0, true, 0},
		"as may those that were passed over":       {"a1 b2 c3! a1!", 0, true, 0},
		"time spent passing over ripens no cut":    {"a2 b1 c3 d4!", tieWait, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBook()
			for record := range strings.FieldsSeq(c.records) {
				if millis := int64(record[1] - '0'); strings.HasSuffix(record, "!") {
					b.passOver(millis)
				} else {
					b.enter(uint64(record[0]), millis)
					b.entries[len(b.entries)-1].settled = len(record) == 2
				}
			}
			want(t, "acknowledged up to", b.acknowledged(time.Now(), c.listened, c.final), c.want)
			want(t, "acknowledged again", b.acknowledged(time.Now(), c.listened, c.final), 0)
		})
	}
}

func TestCutsRipenByDistance(t *testing.T) {
	b := newBook()
	for i := range int64(tieDistance + 10) {
		b.enter(1, someTime+i)
	}
	want(t, "acknowledged up to", b.acknowledged(time.Now(), 0, false), 10)
}

func TestAnEndlessRunIsCutAtLast(t *testing.T) {
	b := newBook()
	b.enter(1, someTime)
	b.enter(1, someTime)
	want(t, "at first", b.acknowledged(b.heldSince.Add(maxHeldTime), 0, false), 0)
	want(t, "once overdue", b.acknowledged(b.heldSince.Add(maxHeldTime+1), 0, false), 2)
}

func TestTiesSpillIntoTheNextMillisecond(t *testing.T) {
	b := newBook()
	for i := range int64(2500) {
		if got := b.enter(1, 7); got != 7000+i {
			t.Fatalf("tie %d got %d", i, got)
		}
	}
	want(t, "a tie may span a change of time", b.interleaved, true)
	want(t, "the next millisecond's own record", b.enter(1, 8), 9500)
	want(t, "another row's", b.enter(2, 8), 8000)
	want(t, "acknowledged up to, as all are one tie", b.acknowledged(time.Now(), 0, true), 0)
}

func TestTieTableRemembersAGenerationAndNoMoreThanTwo(t *testing.T) {
	table, fresh := newTieTable(), uint64(0)
	for round := range uint32(3) {
		want(t, "count", table.add(tieKey{}, 0).count, round)
		for range tieGeneration - 1 {
			fresh++
			table.add(tieKey{row: fresh}, 0)
		}
	}
	if size := len(table.current.ties) + len(table.previous.ties); size > 2*tieGeneration {
		t.Errorf("it holds %d rows", size)
	}
	want(t, "another ledger's count", table.add(tieKey{ledger: 1}, 0).count, 0)
}

func TestBelowStaysBetweenMilliseconds(t *testing.T) {
	b, last := newBook(), int64(6499)
	for i := range 600 {
		got := b.ties.below(b.ledger, 7)
		if got >= 7000 || got < last || got == last && i < 500 {
			t.Fatalf("record %d got %d after %d", i, got, last)
		}
		last = got
	}
}

func TestClockRisesWhenTimeDoesNot(t *testing.T) {
	var c clock
	for _, step := range [][2]int64{{100, 100}, {100, 101}, {50, 102}, {200, 200}} {
		want(t, "time", c.next(time.UnixMicro(step[0])), step[1])
	}
}
