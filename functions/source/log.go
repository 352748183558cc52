package source

import (
	"context"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions"
)

// A Log is one node's commit log, cut down to the tables that are captured.
type Log interface {
	// Next waits for the next entry, which is valid until the next call. It is not for concurrent use.
	// An error of ctx loses nothing, so a deadline serves as a time-out; any other is permanent.
	Next(ctx context.Context) (*Entry, error)
	// Commit says that the broker has everything up to and including an entry. It is cheap and safe
	// from any goroutine: the position is saved, and finished segments deleted, in the background.
	Commit(Position)
	// CaughtUp reports whether Next has found the end of what may be read, and no change since. It is
	// safe from any goroutine.
	CaughtUp() bool
}

// A Position is the place in the log just after an entry.
type Position struct {
	Segment, Offset int64
	// Serial counts the entries that Next has returned. It alone orders positions, as the log can go
	// back to an older segment.
	Serial uint64
}

func (p Position) String() string { return fmt.Sprintf("segment %d, offset %d", p.Segment, p.Offset) }

// An Entry is one mutation, some changes of schema, or with neither mere progress, which must be
// committed like the rest. One comes whenever the log has been read to its end.
type Entry struct {
	Position Position
	// Updates are for wanted tables with cdc = true. Each has the newest known definition of its table,
	// which stays the same pointer until the definition changes.
	Updates []commitlog.Update
	// Changes stand in for Updates in a Log that is not the node's own: a backfill, or a merger's.
	Changes []Change
	// DDL comes before Updates and Changes.
	DDL []DDL
	// Assignment, unless it is nil, is the one that the entry came under. Once that is lost the entry
	// comes again, and what still waits of it is not published.
	Assignment *functions.Assignment
	// More promises that the next call of Next waits for nothing but the disk.
	More bool
}

// A Change is some events of one partition. A table stays the same pointer until its definition changes.
type Change struct {
	Table  *commitlog.Table
	Events []change.Event
	// Scanned is zero unless the events are snapshots. They then make up one row, or the static columns
	// of one partition, and Scanned is when the read that found them began.
	Scanned time.Time
}

// A DDL is a change to a captured table. Being captured for the first time is a create, and losing
// cdc = true is an alter.
type DDL struct {
	Op    string     // "create", "alter", "drop" or "truncate"
	Table *cql.Table // as the change left it; for a drop, as it last was
	Time  int64      // microseconds
	CQL   string     // the CREATE statement of Table
}

// Discovers reports whether Include could match some table of a keyspace or, given "", of any.
func (s *Settings) Discovers(keyspace string) bool {
	return slices.ContainsFunc(s.Include, func(pattern *regexp.Regexp) bool {
		return keyspace == "" || mayBeginWith(pattern, keyspace+".")
	})
}

// mayBeginWith reports whether an anchored pattern could match some text with a prefix. It takes every
// assertion for true, and so errs towards yes.
func mayBeginWith(pattern *regexp.Regexp, prefix string) bool {
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return true
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return true
	}
	text, tried := []rune(prefix), map[[2]int]bool{}
	var run func(pc uint32, at int) bool
	run = func(pc uint32, at int) bool {
		if at == len(text) {
			return true
		}
		if tried[[2]int{int(pc), at}] {
			return false
		}
		tried[[2]int{int(pc), at}] = true
		switch step := &program.Inst[pc]; step.Op {
		case syntax.InstMatch, syntax.InstFail:
			return false
		case syntax.InstAlt, syntax.InstAltMatch:
			return run(step.Out, at) || run(step.Arg, at)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			return run(step.Out, at)
		default:
			return step.MatchRune(text[at]) && run(step.Out, at+1)
		}
	}
	return run(uint32(program.Start), 0)
}
