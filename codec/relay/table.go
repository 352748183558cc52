package relay

import (
	"math"
	"slices"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

const (
	// keptDefinitions is how many tables' versions an Encoder or a Decoder remembers.
	keptDefinitions = 4096
	maxTypeDepth    = 100
	maxMembers      = 1 << 16 // columns of a table, or fields of a type
)

// Kinds and roles are stored by their place in these lists, so the lists only ever grow at the end.
var (
	kinds = []cql.Kind{
		cql.Custom, cql.ASCII, cql.Bigint, cql.Blob, cql.Boolean, cql.Counter, cql.Date, cql.Decimal, cql.Double, cql.Duration,
		cql.Float, cql.Inet, cql.Int, cql.Smallint, cql.Text, cql.Time, cql.Timestamp, cql.TimeUUID, cql.Tinyint, cql.UUID,
		cql.Varint, cql.List, cql.Set, cql.Map, cql.Tuple, cql.UDT, cql.Vector,
	}
	roles = []cql.Role{cql.Regular, cql.PartitionKey, cql.Clustering, cql.Static}
)

func (w writer) table(t *commitlog.Table) writer {
	w = append(w, t.ID[:]...).text(t.Keyspace).text(t.Name)
	w = writeList(w, t.Columns, func(w writer, c cql.Column) writer {
		return w.text(c.Name).count(slices.Index(roles, c.Role)).cqlType(c.Type)
	})
	return writeList(w, t.FirstKeyNames, writer.text)
}

func (w writer) cqlType(t *cql.Type) writer {
	w = w.count(slices.Index(kinds, t.Kind)).flag(t.Frozen)
	if hasParameters(t.Kind) {
		w = writeList(writeList(w, t.Elems, writer.cqlType), t.FieldNames, writer.text).text(t.Name).count(t.Dimension)
	}
	return w
}

func hasParameters(k cql.Kind) bool {
	return slices.Contains([]cql.Kind{cql.Custom, cql.List, cql.Set, cql.Map, cql.Tuple, cql.UDT, cql.Vector}, k)
}

// table returns nil for what no reader can have written.
func (r *reader) table() *commitlog.Table {
	id, t := commitlog.TableID(r.id()), &cql.Table{Keyspace: r.text(), Name: r.text()}
	t.Columns = readList(r, maxMembers, func() cql.Column {
		return cql.Column{Name: r.text(), Role: roles[r.below(len(roles))], Type: r.cqlType(maxTypeDepth)}
	})
	names := readList(r, maxMembers, r.text)
	if r.bad || len(r.data) > 0 || len(t.PartitionKey()) == 0 || names != nil && len(names) != len(t.PrimaryKey()) {
		return nil
	}
	table := commitlog.NewTable(id, t, nil)
	table.FirstKeyNames = names
	return table
}

func (r *reader) cqlType(depth int) *cql.Type {
	r.require(depth > 0)
	t := &cql.Type{Kind: kinds[r.below(len(kinds))], Frozen: r.flag()}
	if r.bad || !hasParameters(t.Kind) {
		return t
	}
	t.Elems = readList(r, maxMembers, func() *cql.Type { return r.cqlType(depth - 1) })
	t.FieldNames, t.Name, t.Dimension = readList(r, maxMembers, r.text), r.text(), r.below(math.MaxInt32)
	switch t.Kind {
	case cql.List, cql.Set, cql.Vector:
		r.require(len(t.Elems) == 1)
	case cql.Map:
		r.require(len(t.Elems) == 2)
	case cql.Tuple:
		r.require(len(t.Elems) > 0)
	case cql.UDT:
		r.require(len(t.Elems) > 0 && len(t.Elems) == len(t.FieldNames))
	}
	return t
}
