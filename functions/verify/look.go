package verify

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"time"
)

// A suspect is a row that differed at the last look.
type suspect struct {
	verdict verdict
	still   uint8  // the looks since it last changed
	state   uint64 // a hash of its row, and of how far its messages had come
	text    string // the explanation, once it is believed
}

func (s *suspect) encode(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(dst, suspectRow, byte(s.verdict), s.still), s.state), s.text...)
}

func decodeSuspect(body []byte) suspect {
	return suspect{verdict(body[1]), body[2], binary.BigEndian.Uint64(body[3:]), string(body[11:])}
}

var stateSeed = maphash.MakeSeed()

// A look reads both sides and judges each row: all of them the first time, and after that the suspects.
type look struct {
	*verifier
	again       bool
	stillNeeded int
	read        window
	next        *spill

	// Of the suspects that it leaves, how many there are and how many are not yet believed.
	suspects, unsure int64
	// stirred counts those that had stood still, and then moved: the pipeline is slower than the looks.
	stirred int64
	judged  int64

	partition        []byte
	partitionDeleted stamp
	ranges           sweep

	row      []byte // the place being gathered, or empty
	fold     fold
	write    write
	previous *suspect
	stored   []byte // the table's record, or empty
	collided bool
	values   [][]byte
}

func (l *look) conclusive() bool { return l.suspects == 0 || l.unsure == 0 && l.stirred == 0 }

func (l *look) take(ctx context.Context) error {
	known := len(l.subjects)
	if err := l.readTopics(ctx); err != nil {
		return err
	}
	for _, s := range l.subjects[known:] {
		if l.again {
			s.skipped = "its topic appeared while the others were being compared"
		}
	}
	if !l.again {
		if err := l.noteLosses(ctx); err != nil {
			return err
		}
	}
	if err := l.writes.release(ctx); err != nil {
		return err
	}
	rows, earlier := l.newSpill(), l.verifier.suspects
	defer rows.close()
	defer earlier.close()
	l.read.from = time.Now().Unix()
	if err := l.readTables(ctx, rows, l.again); err != nil {
		return err
	}
	l.read.to = time.Now().Unix()
	for _, s := range l.subjects {
		s.suspects = 0
	}
	l.next = l.newSpill()
	l.verifier.suspects = l.next
	l.Progress("comparing")
	if err := merge(ctx, func(place, body []byte) error { return l.visit(ctx, place, body) }, earlier, l.writes, rows); err != nil {
		return err
	}
	if err := l.finishRow(ctx); err != nil {
		return err
	}
	return l.next.release(ctx)
}

func (l *look) visit(ctx context.Context, place, body []byte) error {
	s := l.subjects[subjectOf(place)]
	if s.skipped != "" || l.again && !s.suspected {
		return nil
	}
	if len(l.row) > 0 && l.comparePlaces(l.row, place) != 0 {
		if err := l.finishRow(ctx); err != nil {
			return err
		}
	}
	partition, within := splitPlace(place)
	if !identical(partition, l.partition) {
		l.partition, l.partitionDeleted, l.ranges = append(l.partition[:0], partition...), never, nil
	}
	if last := within[len(within)-1]; last != at && last != staticPlace {
		if l.write.decode(body); last == partitionPlace {
			l.partitionDeleted = later(l.partitionDeleted, l.write.stamp)
		} else {
			l.ranges.covering(s, within) // which drops those that have ended
			l.ranges.open(s, openRange{slices.Clone(l.write.end), l.write.stamp})
		}
		return nil
	}
	if len(l.row) == 0 {
		if l.again && body[0] != suspectRow {
			return nil
		}
		l.row, l.previous, l.stored, l.collided = append(l.row, place...), nil, l.stored[:0], false
		l.fold.reset(s, later(l.partitionDeleted, l.ranges.covering(s, within)))
	}
	switch body[0] {
	case suspectRow:
		l.previous = new(decodeSuspect(body))
	case storedRow:
		l.collided, l.stored = len(l.stored) > 0, append(l.stored[:0], body...)
	default:
		l.write.decode(slices.Clone(body))
		l.fold.apply(&l.write)
	}
	return nil
}

func (l *look) finishRow(ctx context.Context) error {
	if len(l.row) == 0 {
		return nil
	}
	place, s := l.row, l.fold.subject
	l.row = l.row[:0]
	if l.judged++; l.judged%progressEvery == 0 {
		l.Progress(fmt.Sprintf("comparing: %d rows, of which %d differ so far", l.judged, l.suspects))
	}
	static := place[len(place)-1] == staticPlace
	found := l.judge(static)
	now := suspect{verdict: found.verdict}
	if found.verdict > unjudged {
		now.state = maphash.Bytes(stateSeed, l.stored) + maphash.Comparable(stateSeed, [2]int64{int64(l.fold.writes), l.fold.deleted.time})
	}
	if was := l.previous; was != nil && was.state == now.state {
		now.still = min(was.still+1, stillLooks)
	} else if was != nil && was.still > 0 {
		l.stirred++
	}
	switch {
	case found.verdict == absent, found.verdict == agrees && static:
	case found.verdict == agrees:
		s.counts[agrees]++
	case found.verdict == unjudged:
		s.doubt(found.doubt, place)
	default:
		if int(now.still) < l.stillNeeded {
			l.unsure++
		} else {
			now.text = s.explain(&found)
		}
		l.suspects++
		s.suspects, s.suspected = s.suspects+1, true
		l.body = now.encode(l.body[:0])
		return l.next.add(ctx, place, l.body)
	}
	return nil
}

func (l *look) judge(static bool) finding {
	if len(l.stored) == 0 {
		return l.fold.judge(static, nil, l.read)
	}
	s, excuse, rest := l.fold.subject, doubt(l.stored[1]), l.stored[2:]
	l.values = slices.Grow(l.values[:0], len(s.table.Columns))[:len(s.table.Columns)]
	for _, i := range s.columnsOf(static) {
		l.values[i], rest = cutValue(rest)
	}
	switch found := l.fold.judge(static, l.values, l.read); {
	case l.collided:
		return doubted(collided)
	case found.verdict > unjudged && excuse != certain:
		return doubted(excuse)
	default:
		return found
	}
}
