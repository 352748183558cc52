package mapping

import (
	"fmt"

	"cqlflow/codec"
)

// A nullRule says when a message's nulls delete its row.
type nullRule struct {
	onTombstone bool
	onNulls     bool
	// watched are the columns outside the key that the key, the value or a header feeds.
	watched []*binding
}

func (d *draft) planDeletes(p *Plan) {
	for _, b := range p.bindings {
		p.readsValue = p.readsValue || b.from.origin&fromValue != 0
		if !isKey(b.Column) && b.from.origin&fromMessage != 0 {
			p.nulls.watched = append(p.nulls.watched, b)
		}
	}
	// A position is the message's own, so there is never an earlier row there to delete.
	if d.DeletesEnabled && (!d.auto || d.KeyPolicy != "position") {
		complete := len(p.bindings) == len(p.table.Columns)
		p.nulls.onTombstone = complete || d.auto
		p.nulls.onNulls = complete && len(p.nulls.watched) > 0
	}
	if (p.nulls.onTombstone || p.deleteWhen != nil) && !p.insertOnly {
		p.delete = p.rowDelete()
	}
}

// An action is what a message does to its row.
type action uint8

const (
	skip action = iota
	write
	remove
)

func (p *Plan) decide() (action, error) {
	passes, onlyToDelete, err := p.passesFilter()
	if err != nil {
		return skip, fmt.Errorf("filter of %s: %w", p.table, err)
	}
	if !passes {
		return skip, nil
	}
	deletes, err := p.deletes()
	switch {
	case err != nil:
		return skip, err
	case deletes && !p.insertOnly:
		return remove, nil
	case deletes || onlyToDelete:
		return skip, nil
	case p.insertOnly && p.readsValue && p.in.value.isNull():
		return skip, nil // a row of only its key would keep the real one out for good
	}
	return write, nil
}

// passesFilter lets a tombstone through, only to delete, if nothing but its lack of fields stops it.
func (p *Plan) passesFilter() (passes, onlyToDelete bool, err error) {
	if p.filter == nil {
		return true, false, nil
	}
	if passes, err = p.filter.Test(); passes || err != nil || !p.in.value.isNull() {
		return passes, false, err
	}
	passes, err = p.filter.Possible()
	return passes, true, err
}

func (p *Plan) deletes() (bool, error) {
	if p.deleteWhen != nil {
		asked, err := p.deleteWhen.Test()
		if err != nil {
			return false, fmt.Errorf("deleteWhen of %s: %w", p.table, err)
		}
		if asked {
			return true, nil
		}
	}
	if !p.nulls.onTombstone {
		return false, nil
	}
	tombstone := p.in.value.isNull()
	if !tombstone && !p.nulls.onNulls {
		return false, nil
	}
	for _, b := range p.nulls.watched {
		if tombstone && b.from.origin&fromValue != 0 {
			continue
		}
		v, err := b.from.read()
		if err != nil {
			return false, b.blame(err)
		}
		lacking := v.Kind == codec.Absent || v == defaulted
		if lacking && !tombstone || !lacking && v.Kind != codec.Null {
			return false, nil
		}
	}
	// The source's value is null when the row is gone, and else the row is there.
	return tombstone || !p.in.value.isBlank() && !p.in.fromSource(), nil
}
