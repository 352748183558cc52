package mapping

import (
	"errors"
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/mapping/expression"
)

// A Plan turns messages into writes to one table. It is not safe for concurrent use.
type Plan struct {
	table *cql.Table
	in    *input

	bindings []*binding
	// key indexes the bindings of the primary key, in order; for a custom query, of the partition key.
	key                []int
	partitionKeyLength int
	slots              int // of the builder: the bindings', and then any others
	times              times

	filter, deleteWhen *expression.Program
	nulls              nullRule

	auto, custom, insertOnly    bool
	nullToUnset, missingIsUnset bool
	readsValue, writesStatics   bool
	deletesEnabled              bool
	keepsSourceNulls            bool // despite nullToUnset
	keyObject                   expression.Lookup

	write, delete *Statement // delete is nil if the plan never deletes
	variants      map[string]*Statement
	variantKey    []byte
	sliceDeletes  map[slice]*Statement
	guards        map[bool]*Statement // by whether they are for static lists alone

	mirror *mirror // nil for any other mapping

	row   builder
	event *change.Event
}

// A binding feeds one column, or one variable of a custom query.
type binding struct {
	cql.Column
	from   *source
	encode cql.Encoder
	route  string // from source to column, for errors
}

// Statements returns the usual write, and the delete if the plan has one.
func (p *Plan) Statements() []*Statement {
	if p.delete == nil {
		return []*Statement{p.write}
	}
	return []*Statement{p.write, p.delete}
}

// Custom reports whether the plan binds the user's own query.
func (p *Plan) Custom() bool { return p.custom }

// FollowsColumns reports whether the plan would map a column that was added to the table.
func (p *Plan) FollowsColumns() bool { return p.auto }

// WritesLists reports whether the plan's insert may set a non-frozen list, which a repeat with the
// same write time doubles.
func (p *Plan) WritesLists() bool { return p.write.guard != nil }

// ListGuard returns the update that makes a row's insert repeatable when both go in one batch, or
// false if the row sets no list with items. Call it after SetWriteTime. It shares the row's storage.
func (p *Plan) ListGuard(row *Row) (Bound, bool) {
	if !row.SetsList() {
		return Bound{}, false
	}
	insert := row.Statement
	guard := Bound{insert.guard, make([]cql.Cell, len(insert.guard.slots))}
	for i, slot := range insert.guard.slots {
		cell := row.Cells[slices.Index(insert.slots, slot)]
		if slot >= 0 && !isKey(insert.guard.Variables[i]) && len(cell.Data) <= emptyListSize {
			cell = cql.Cell{Unset: true}
		}
		guard.Cells[i] = cell
	}
	return guard, true
}

// Apply sets row to the write that m makes. An error means that m can never be written by this
// plan. It leaves the row without a statement, and with its keys if they convert and the plan is not Custom.
func (p *Plan) Apply(m *Message, row *Row) error {
	*row = Row{Bound: Bound{Cells: row.Cells[:0]}, storage: row.storage}
	p.in.set(m)
	p.row.reset(p.slots)
	p.event = nil
	var err error
	if p.mirror != nil {
		err = p.applyChange(row)
	} else if err = p.apply(row); err != nil && !p.custom {
		if p.row.reset(p.slots); p.buildDelete() == nil {
			p.finish(row, &Statement{})
			row.Statement = nil
		}
	}
	p.in.message = Message{}
	return err
}

func (p *Plan) apply(row *Row) error {
	var statement *Statement
	todo, err := p.decide()
	switch {
	case todo == skip:
	case p.takesAsStatics():
		statement, err = p.buildStatics()
	case todo == remove && p.in.deletesMany():
		return p.applyDeleteOfMany(row)
	case todo == remove:
		statement, err = p.delete, p.buildDelete()
	case !p.custom && p.in.deletesMany():
		return p.refuseDeleteOfMany()
	default:
		statement, err = p.buildWrite()
	}
	if err != nil || statement == nil {
		return err
	}
	if err := p.fillTime(row, todo == remove); err != nil {
		return err
	}
	if row.HasOwnTime || statement.Timed {
		p.row.setTime(row.OwnTime)
	}
	p.finish(row, statement)
	return nil
}

func (p *Plan) finish(row *Row, statement *Statement) {
	p.row.finish(row, statement, p.bindings, p.key, p.partitionKeyLength)
	if p.writesStatics {
		row.PrimaryKey = row.PartitionKey
	}
}

// finishAll is finish for the statements that the builder has gathered.
func (p *Plan) finishAll(row *Row) {
	p.finish(row, p.row.statements[0])
	for _, s := range p.row.statements[1:] {
		row.More = append(row.More, Bound{s, p.row.cells(nil, s, row.storage)})
	}
}

func (p *Plan) fillTime(row *Row, deleting bool) (err error) {
	if p.times.timestamp != nil {
		row.OwnTime, row.HasOwnTime, err = p.times.readTimestamp(p.in, deleting)
	}
	return err
}

func (p *Plan) fillTTL() error {
	if p.times.ttl == nil {
		return nil
	}
	seconds, err := p.times.readTTL(p.in, p.missingIsUnset)
	p.row.setTTL(seconds)
	return err
}

func (p *Plan) buildDelete() error {
	for _, slot := range p.key {
		if err := p.fill(slot); err != nil {
			return err
		}
	}
	return nil
}

// buildWrite returns nil if there turns out to be nothing to write.
func (p *Plan) buildWrite() (*Statement, error) {
	omitted, values := p.row.omitted[:0], 0
	for slot, b := range p.bindings {
		if err := p.fill(slot); err != nil {
			return nil, err
		}
		switch unset := p.row.spans[slot].state == unsetCell; {
		case unset && b.Type.Kind == cql.Tuple && p.custom:
			return nil, b.blame(errUnsetTuple)
		case unset && b.Type.Kind == cql.Tuple:
			omitted = append(omitted, slot)
		case !unset && !isKey(b.Column):
			values++
		}
	}
	p.row.omitted = omitted
	if err := p.fillTTL(); err != nil {
		return nil, err
	}
	switch {
	case values == 0 && p.write.Counter && !p.custom:
		return nil, nil
	case len(omitted) > 0:
		return p.variant(omitted), nil
	}
	return p.write, nil
}

var errUnsetTuple = errors.New("a query's tuple variable cannot be left unset; " +
	"give it a value with ??, or write a null by setting nullToUnset to false")

// fill converts one binding into the row being built.
func (p *Plan) fill(slot int) error {
	b, start := p.bindings[slot], len(p.row.data)
	data, state, err := b.convert(p.row.data, p.missingIsUnset)
	if err != nil {
		return b.blame(err)
	}
	if state == nullCell && p.nullToUnset && (!p.keepsSourceNulls || !p.in.fromSource()) {
		state = unsetCell
	}
	p.row.data, p.row.spans[slot] = data, span{start, len(data), state}
	return nil
}

func (b *binding) blame(err error) error { return fmt.Errorf("%s: %w", b.route, err) }

// maxKeyLength is Cassandra's limit on each column of a primary key.
const maxKeyLength = 1<<16 - 1

// convert appends the binding's value for the current message to dst.
func (b *binding) convert(dst []byte, missingIsUnset bool) ([]byte, cellState, error) {
	v, err := b.from.read()
	if err != nil {
		return nil, 0, err
	}
	key := isKey(b.Column)
	switch {
	case v == skipped && key:
		return nil, 0, errors.New("the value is null, so it gives no primary key; take this column from the message key")
	case v == skipped || v.Kind == codec.Absent && missingIsUnset && !key:
		return dst, unsetCell, nil
	case v.Kind == codec.Absent && key:
		return nil, 0, fmt.Errorf("%s, and the primary key needs it", b.from.lack())
	case v.Kind == codec.Absent:
		return nil, 0, fmt.Errorf("%s; set missingFields to unset if it is optional", b.from.lack())
	}
	out, isNull, err := b.encode(dst, v)
	switch {
	case err != nil:
		return nil, 0, err
	case isNull && key && v.Kind != codec.Null:
		return nil, 0, errors.New("a primary key column cannot be empty")
	case isNull && key:
		return nil, 0, errors.New("a primary key column cannot be null")
	case isNull:
		return dst, nullCell, nil
	case key && len(out)-len(dst) > maxKeyLength:
		return nil, 0, fmt.Errorf("a primary key column holds at most %d bytes, not %d", maxKeyLength, len(out)-len(dst))
	}
	return out, valueCell, nil
}
