package verify

import (
	"context"
	"slices"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/functions"
)

type laneName struct {
	topic     string
	partition int32
}

// A lane is a partition of a topic, in which records keep their order.
type lane struct {
	number uint32
	millis int64 // the latest publish time
}

// arrival stamps a record by its place in its partition. The time is its publish time, made never to fall.
func (v *verifier) arrival(r *functions.Record, b basis) stamp {
	name := laneName{r.Topic, r.Partition}
	l := v.lanes[name]
	if l == nil {
		l = &lane{number: uint32(len(v.lanes) + 1)}
		v.lanes[name] = l
	}
	l.millis = max(l.millis, r.PublishTime)
	return stamp{time: l.millis * microsPerMilli, turn: uint64(v.messages), lane: l.number, basis: b}
}

// enterChange spills an event that is applied with its own time and TTL. Cut names its truncated columns.
func (v *verifier) enterChange(ctx context.Context, s *subject, e *change.Event, snapshot recordKind, cut []string) error {
	w := write{kind: cellsWrite, stamp: stamp{time: e.Time}}
	switch {
	case e.Op == change.Insert, e.Op == change.Snapshot && len(e.Set)+len(e.Add) == 0:
		w.kind = rowInsert
	case e.Op == change.Snapshot:
		w.kind = snapshot
	}
	switch {
	case e.TTL != 0:
		w.expiry = expiry{e.ExpiresAt, e.ExpiresAt}
	case e.Op == change.Snapshot && w.kind == rowInsert && snapshot == rowSnapshot && s.defaultTTL != 0:
		w.expiry = someTimeAfter(0, 1) // no query shows the TTL of a row that has only its key
	}
	return v.enter(ctx, s, e, w, cut)
}

// enter spills an event, of which it takes the key, the cells and what is deleted. The rest is in w.
func (v *verifier) enter(ctx context.Context, s *subject, e *change.Event, w write, cut []string) error {
	v.place = s.appendPartition(v.place[:0], e.Key)
	if e.Op.Deletes() {
		return v.enterDelete(ctx, s, e, w.stamp)
	}
	v.statics, v.regular = v.statics[:0], v.regular[:0]
	for a, cells := range [...][]change.Cell{assign: e.Set, add: e.Add, remove: e.Remove} {
		for _, c := range cells {
			v.sortEdit(s, edit{column: c.Column, action: action(a), data: c.Data}, cut)
		}
	}
	if len(v.statics) > 0 {
		statics := w
		if statics.edits = v.statics; w.kind != firstInsert {
			statics.kind = cellsWrite
		}
		if err := v.spillWrite(ctx, append(v.place, staticPlace), &statics); err != nil {
			return err
		}
	}
	if w.edits = v.regular; e.Key[s.keyLength-1] == nil {
		return nil
	}
	v.place = s.appendClustering(v.place, e.Key[s.partitionLength:], at)
	return v.spillWrite(ctx, v.place, &w)
}

func (v *verifier) sortEdit(s *subject, e edit, cut []string) {
	column := &s.table.Columns[e.column]
	e.cut = slices.Contains(cut, column.Name)
	if column.Role == cql.Static {
		v.statics = append(v.statics, e)
	} else {
		v.regular = append(v.regular, e)
	}
}

func (v *verifier) enterDelete(ctx context.Context, s *subject, e *change.Event, when stamp) error {
	w := write{kind: deletion, stamp: when}
	switch e.Op {
	case change.DeletePartition:
		v.place = append(v.place, partitionPlace)
	case change.DeleteRange:
		v.place = s.appendClustering(v.place, e.Start.Values, side(e.Start, before, after))
		w.end = s.appendClustering(nil, e.End.Values, side(e.End, after, before))
	default:
		v.place = s.appendClustering(v.place, e.Key[s.partitionLength:], at)
	}
	return v.spillWrite(ctx, v.place, &w)
}

func side(b change.Bound, inclusive, exclusive byte) byte {
	if b.Inclusive || len(b.Values) == 0 {
		return inclusive
	}
	return exclusive
}

func (v *verifier) spillWrite(ctx context.Context, place []byte, w *write) error {
	v.body = w.encode(v.body[:0])
	return v.writes.add(ctx, place, v.body)
}
