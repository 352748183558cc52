// Package verify compares topics with tables, in either direction. It turns each message into timed
// writes, sorts those and the table's rows on disk, folds the writes of each row as Cassandra would, and
// looks again at the rows that differ until they stand still.
package verify

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cqlflow/codec/cql"
	"cqlflow/functions"
)

// A Database reads tables at LOCAL_QUORUM, and waits out short outages. It is safe for concurrent use.
type Database interface {
	// DefaultTTL is in seconds, or 0 for none.
	DefaultTTL(ctx context.Context, table *cql.Table) (int64, error)
	// Select visits the selected rows as SELECT gives them. Values are beside the table's columns, and
	// are valid only during the call.
	Select(ctx context.Context, s Selection, visit func(values [][]byte) error) error
}

// A Selection is some columns of a whole table, or of one row.
type Selection struct {
	Table   *cql.Table
	Columns []int // beyond the primary key
	// Key is nil for the whole table. A partition key alone asks for the partition's first row.
	Key [][]byte
}

// Options say what to read, and how patiently.
type Options struct {
	Replay   functions.Replay
	Database Database

	// Settle is how long a difference must stand still before it is believed.
	Settle time.Duration
	// Rechecks is the most times that differing rows are looked at again. With none, all are believed.
	Rechecks int
	// Limit is the most differences to list, or 0 for all.
	Limit   int
	TempDir string // empty for the system's

	// Print takes each line of the report, and Progress a line to show meanwhile. Both may hold any character.
	Print, Progress func(line string)

	runBytes int
}

const (
	// stillLooks is over how many looks Options.Settle is spread.
	stillLooks = 2
	// Past maxPointReads rows, and a tenth of the table, a scan is cheaper.
	maxPointReads = 1000
	readers       = 8
	progressEvery = 4096
)

// A feed turns records into writes. Either method may add subjects.
type feed interface {
	take(ctx context.Context, r *functions.Record) error
	// meet is told of topics that exist, whether or not they have records.
	meet(ctx context.Context, topics []string) error
}

type verifier struct {
	Options
	topicIsCopy bool
	feed        feed
	subjects    []*subject

	lanes    map[laneName]*lane
	messages int64
	unread   []*unreadable
	losses   []functions.Loss
	// unmirrored counts the unread messages that a mirror needs. Each is a difference.
	unmirrored int64

	writes, suspects *spill
	place, body      []byte // scratch space
	statics, regular []edit // likewise
}

func newVerifier(o Options) *verifier {
	if o.runBytes == 0 {
		o.runBytes = defaultRunBytes
	}
	v := &verifier{Options: o, lanes: map[laneName]*lane{}}
	v.writes, v.suspects = v.newSpill(), v.newSpill()
	return v
}

func (v *verifier) newSpill() *spill {
	return &spill{directory: v.TempDir, runBytes: v.runBytes, compare: v.comparePlaces}
}

// run returns the number of differences.
func (v *verifier) run(ctx context.Context) (int64, error) {
	defer v.writes.close()
	defer func() { v.suspects.close() }() // which each look replaces
	var last *look
	for number := 0; last == nil || number <= v.Rechecks && !last.conclusive(); number++ {
		if last != nil {
			v.Progress(fmt.Sprintf("waiting to look again at %d rows", last.suspects))
			if !functions.Sleep(ctx, v.Settle/stillLooks) {
				return 0, ctx.Err()
			}
		}
		last = &look{verifier: v, again: number > 0, stillNeeded: min(stillLooks, v.Rechecks)}
		if err := last.take(ctx); err != nil {
			return 0, err
		}
	}
	return v.report(ctx, last)
}

func (v *verifier) readTopics(ctx context.Context) error {
	v.Progress("reading the topics")
	err := v.Replay.Advance(ctx, func(r *functions.Record) error {
		if v.messages++; v.messages%progressEvery == 0 {
			v.Progress(fmt.Sprintf("reading the topics: %d messages, at %s", v.messages, r.Position()))
		}
		return v.feed.take(ctx, r)
	})
	if err != nil {
		return err
	}
	return v.feed.meet(ctx, v.Replay.Topics())
}

func (v *verifier) noteLosses(ctx context.Context) (err error) {
	v.losses, err = v.Replay.Losses(ctx)
	for _, loss := range v.losses {
		for _, s := range v.subjects {
			if slices.Contains(s.topics, loss.Topic) {
				s.hasGaps = s.hasGaps || loss.Kind == functions.Compacted && !s.wholeRows
				s.lostHistory = s.lostHistory || s.hasGaps || loss.Kind == functions.Trimmed
			}
		}
	}
	return err
}

// readTables spills the rows of the first look, or those that a later one needs.
func (v *verifier) readTables(ctx context.Context, rows *spill, again bool) error {
	rereads := false
	for _, s := range v.subjects {
		switch s.rereads = again && s.suspects > 0 && s.hasPlainKey() && s.suspects <= max(maxPointReads, s.scanned/10); {
		case s.rereads:
			rereads = true
		case s.skipped == "" && (!again || s.suspects > 0):
			if err := v.scan(ctx, s, rows); err != nil {
				return err
			}
		}
	}
	if !rereads {
		return nil
	}
	return v.reread(ctx, rows)
}

func (v *verifier) scan(ctx context.Context, s *subject, rows *spill) error {
	v.Progress(fmt.Sprint("reading ", s.table))
	s.scanned = 0
	var partition []byte
	return v.Database.Select(ctx, s.selection(nil), func(values [][]byte) error {
		if s.scanned++; s.scanned%progressEvery == 0 {
			v.Progress(fmt.Sprintf("reading %s: %d rows", s.table, s.scanned))
		}
		if len(s.static) > 0 {
			if v.place = s.appendPartition(v.place[:0], values); !identical(v.place, partition) {
				partition = append(partition[:0], v.place...)
				if err := v.store(ctx, s, rows, values, true); err != nil {
					return err
				}
			}
		}
		return v.store(ctx, s, rows, values, false)
	})
}

func (v *verifier) reread(ctx context.Context, rows *spill) error {
	v.Progress("reading the rows that differed")
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	var storing sync.Mutex
	err := merge(ctx, func(place, _ []byte) error {
		if s := v.subjects[subjectOf(place)]; s.rereads {
			key := keyOf(slices.Clone(place))
			group.Go(func() error {
				return v.Database.Select(ctx, s.selection(key), func(values [][]byte) error {
					storing.Lock()
					defer storing.Unlock()
					return v.store(ctx, s, rows, values, len(key) < s.keyLength)
				})
			})
		}
		return nil
	}, v.suspects)
	if failure := group.Wait(); failure != nil {
		return failure
	}
	return err
}

// store spills a row of the table, or its static columns, if it has any.
func (v *verifier) store(ctx context.Context, s *subject, rows *spill, values [][]byte, static bool) error {
	if static && !slices.ContainsFunc(s.static, func(i int) bool { return values[i] != nil }) || !static && values[s.keyLength-1] == nil {
		return nil
	}
	v.place = s.appendPartition(v.place[:0], values)
	if static {
		v.place = append(v.place, staticPlace)
	} else {
		v.place = s.appendClustering(v.place, values[s.partitionLength:s.keyLength], at)
	}
	v.body = append(v.body[:0], storedRow, byte(s.excuse(values, static)))
	for _, i := range s.columnsOf(static) {
		v.body = appendValue(v.body, values[i])
	}
	return rows.add(ctx, v.place, v.body)
}
