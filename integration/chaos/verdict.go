package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// totals are what one run or many did.
type totals struct {
	runs, records, deletes, bad, schemaChanges, lateRuns, doubledLists int
	// drawn counts faults, and seen those that were seen to take effect.
	drawn map[*fault]int
	seen  map[*fault]map[part]int
}

func newTotals() *totals { return &totals{drawn: map[*fault]int{}, seen: map[*fault]map[part]int{}} }

func (t *totals) count(f *fault, on part, seen bool) {
	t.drawn[f]++
	if !seen {
		return
	}
	if t.seen[f] == nil {
		t.seen[f] = map[part]int{}
	}
	t.seen[f][on]++
}

func (t *totals) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d runs; %d records, of which %d deletes and %d bad; %d schema changes; %d lists doubled in the %d runs with late writes\n",
		t.runs, t.records, t.deletes, t.bad, t.schemaChanges, t.doubledLists, t.lateRuns)
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "fault\tdrawn\ttook effect\ton")
	for _, f := range repertoire() {
		sum, parts := 0, []string{}
		for _, on := range slices.Sorted(maps.Keys(t.seen[f])) {
			sum, parts = sum+t.seen[f][on], append(parts, fmt.Sprint(on, " ", t.seen[f][on]))
		}
		if t.drawn[f] > 0 {
			fmt.Fprintf(columns, "%s\t%d\t%d\t%s\n", f.name, t.drawn[f], sum, strings.Join(parts, ", "))
		}
	}
	columns.Flush()
	return text.String()
}

// inflict runs a step, and says whether its fault was seen to take effect.
func (l *loop) inflict(s step, sum *totals) bool {
	l.wait(s.gap)
	l.note("%s", s)
	began := time.Now()
	seen := s.fault.inject(l, s, func() {
		l.wait(s.hold / 2)
		if s.crash != "" {
			l.note("kill -9 of %s", s.crash)
			sum.count(killProcess, s.crash, l.processes[s.crash].kill())
			l.processes[s.crash].start()
		}
		l.wait(s.hold / 2)
	})
	sum.count(s.fault, s.on, seen)
	l.note("%s is over after %s; seen to take effect: %t", s.fault.name, time.Since(began).Round(time.Millisecond), seen)
	return seen
}

// judge stops the load, lets the loop catch up by itself, stops it, and compares what it left with the model.
func (l *loop) judge(sum *totals) {
	l.note("the load stops")
	want := l.load.finish()
	sum.runs++
	if l.plan.allowsLateWrites(allSinks) {
		sum.lateRuns++
	}
	sum.records += want.records()
	sum.deletes += want.deletes
	sum.bad += len(want.bad)
	sum.schemaChanges += l.load.changes

	for _, sink := range l.plan.sinks {
		l.catchUp(string(sink)+" to acknowledge all", func() bool {
			backlog, err := l.brokerOf(sink).backlog(l.t.Context(), l.input(sink), l.group(sink))
			return err == nil && backlog == 0
		})
	}
	l.stop(l.plan.sinks...)
	times := func(name string, key []string) table {
		return l.read("owner, id, step, writetime(n) AS time FROM $ks."+name, key)
	}
	journalTimes, rowTimes := times("journal", journalKey), times("rows", rowsKey)
	var behind []string
	defer func() { l.report("write times of the copies", behind) }()
	l.catchUp("the copies to have their originals' rows and write times", func() bool {
		if behind, _ = differences(journalTimes, times("journal_copy", journalKey), nil); len(behind) == 0 {
			behind, _ = differences(rowTimes, times("rows_copy", rowsKey), nil)
		}
		return len(behind) == 0 || !sleep(l.t.Context(), 500*time.Millisecond)
	})
	l.stop(source, mirror)

	for suffix, writers := range map[string][]part{"": inputSinks, "_copy": allSinks} {
		wrong, _ := differences(want.journal, l.read("* FROM $ks.journal"+suffix, journalKey), nil)
		l.report("journal"+suffix, wrong)
		wrong, doubled := differences(want.rows, l.read("* FROM $ks.rows"+suffix, rowsKey), l.load.shape.Load().dropped)
		if !l.plan.allowsLateWrites(writers) {
			wrong = append(wrong, doubled...)
		} else if len(doubled) > 0 {
			sum.doubledLists += len(doubled)
			l.t.Logf("rows%s: %d lists doubled by late writes; one %s", suffix, len(doubled), doubled[0])
		}
		l.report("rows"+suffix, wrong)
	}
	var wrong []string
	l.await(effectWait, func() bool { // Pulsar's reader takes a time-out for the end of its topic
		wrong = wrongLetters(want.bad, l.readLetters(l.plan.sinks...))
		return len(wrong) == 0
	})
	l.report("dead letters", wrong)
	l.report("dead letters of the mirror", wrongLetters(nil, l.readLetters(mirror)))
}

func (l *loop) catchUp(what string, done func() bool) {
	if l.await(patience, done) {
		l.note("done waiting for %s", what)
		return
	}
	l.t.Errorf("gave up waiting for %s\n%s", what, l.describe())
	for _, p := range l.processes {
		p.end(syscall.SIGQUIT) // which leaves its stacks in the diary
	}
	l.t.FailNow()
}

func (l *loop) stop(names ...part) {
	for _, name := range names {
		l.processes[name].signal(syscall.SIGTERM)
	}
	for _, name := range names {
		p := l.processes[name]
		if state := p.end(0); !state.Success() {
			l.exits = append(l.exits, fmt.Sprintf("%s answered SIGTERM with %s:\n%s", name, state, p.printed))
		}
	}
}

func (l *loop) read(query string, key []string) table {
	rows, err := l.db.read(l.t.Context(), query, key)
	check(l.t, err)
	return rows
}

func (l *loop) readLetters(of ...part) (all []record) {
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	for _, sink := range of {
		check(l.t, persist(ctx, func() error {
			letters, err := l.brokerOf(sink).readAll(ctx, l.letters(sink))
			all = append(all, letters...)
			return err
		}))
	}
	return all
}

func (l *loop) report(what string, wrong []string) {
	if len(wrong) > 0 {
		l.t.Errorf("%s: %d wrong\n%s", what, len(wrong), strings.Join(wrong[:min(len(wrong), 6)], "\n"))
	}
}
