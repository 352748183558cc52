package cassandra

import (
	"context"
	"errors"

	"github.com/gocql/gocql"

	"cqlflow/codec/cql"
	"cqlflow/mapping"
)

// errPreparedOnly stops the driver between preparing a statement and executing it.
var errPreparedOnly = errors.New("prepared only")

// Prepare has the server check a statement and describe its variables. Nothing is executed.
func (c *Cluster) Prepare(ctx context.Context, _ *cql.Table, statement string) (*mapping.Prepared, error) {
	text, err := c.texts.forPreparing(statement)
	if err != nil {
		return nil, err
	}
	prepared := new(mapping.Prepared)
	describe := func(info *gocql.QueryInfo) ([]any, error) { //nolint:unparam // the driver sets the signature
		for _, arg := range info.Args {
			prepared.Variables = append(prepared.Variables, cql.Column{Name: arg.Name, Type: typeOf(arg.TypeInfo)})
		}
		prepared.PartitionKey = info.PKeyColumns
		return nil, errPreparedOnly
	}
	err = c.use(ctx, func(s *session) error {
		return s.Bind(text, describe).WithContext(routed(ctx, schemaNode{})).Exec()
	})
	if !errors.Is(err, errPreparedOnly) {
		return nil, err
	}
	return prepared, nil
}

var kinds = [...]cql.Kind{
	gocql.TypeAscii: cql.ASCII, gocql.TypeBigInt: cql.Bigint, gocql.TypeBlob: cql.Blob, gocql.TypeBoolean: cql.Boolean,
	gocql.TypeCounter: cql.Counter, gocql.TypeDecimal: cql.Decimal, gocql.TypeDouble: cql.Double, gocql.TypeFloat: cql.Float,
	gocql.TypeInt: cql.Int, gocql.TypeText: cql.Text, gocql.TypeTimestamp: cql.Timestamp, gocql.TypeUUID: cql.UUID,
	gocql.TypeVarchar: cql.Text, gocql.TypeVarint: cql.Varint, gocql.TypeTimeUUID: cql.TimeUUID, gocql.TypeInet: cql.Inet,
	gocql.TypeDate: cql.Date, gocql.TypeTime: cql.Time, gocql.TypeSmallInt: cql.Smallint, gocql.TypeTinyInt: cql.Tinyint,
	gocql.TypeDuration: cql.Duration, gocql.TypeList: cql.List, gocql.TypeMap: cql.Map, gocql.TypeSet: cql.Set,
	gocql.TypeUDT: cql.UDT, gocql.TypeTuple: cql.Tuple,
}

func kindOf(info gocql.TypeInfo) cql.Kind {
	if id := int(info.Type()); id < len(kinds) {
		return kinds[id]
	}
	return cql.Custom
}

// typeOf converts the protocol's description of a type, which does not say what is frozen.
func typeOf(info gocql.TypeInfo) *cql.Type {
	t := &cql.Type{Kind: kindOf(info)}
	switch info := info.(type) {
	case gocql.CollectionType:
		if t.Kind == cql.Map {
			t.Elems = append(t.Elems, typeOf(info.Key))
		}
		t.Elems = append(t.Elems, typeOf(info.Elem))
	case gocql.TupleTypeInfo:
		t.Frozen = true
		for _, member := range info.Elems {
			t.Elems = append(t.Elems, typeOf(member))
		}
	case gocql.UDTTypeInfo:
		t.Name = info.Name
		for _, field := range info.Elements {
			t.FieldNames, t.Elems = append(t.FieldNames, field.Name), append(t.Elems, typeOf(field.Type))
		}
	default:
		if t.Kind == cql.Custom {
			t.Name = info.Custom()
			if parsed, err := cql.ParseClass(t.Name); err == nil {
				return parsed
			}
		}
	}
	return t
}

// fits reports whether bytes encoded for t mean the same to a variable described by info. Without
// this, a table that was dropped and made again with other types could be sent, say, a bigint's bytes
// for a double, and take them.
func fits(t *cql.Type, info gocql.TypeInfo) bool {
	switch kind := kindOf(info); {
	case kind == cql.Custom:
		return t.Kind == cql.Vector || t.Kind == cql.Duration || t.Kind == cql.Custom
	case kind != t.Kind:
		return kind == cql.Counter && t.Kind == cql.Bigint
	}
	switch info := info.(type) {
	case gocql.CollectionType:
		return fits(t.Elems[len(t.Elems)-1], info.Elem) && (t.Kind != cql.Map || fits(t.Elems[0], info.Key))
	case gocql.TupleTypeInfo:
		return membersFit(t, len(info.Elems), func(i int) gocql.TypeInfo { return info.Elems[i] })
	case gocql.UDTTypeInfo:
		return membersFit(t, len(info.Elements), func(i int) gocql.TypeInfo { return info.Elements[i].Type })
	}
	return true
}

// membersFit allows for fields that were added after t was read.
func membersFit(t *cql.Type, count int, member func(int) gocql.TypeInfo) bool {
	for i, elem := range t.Elems {
		if i >= count || !fits(elem, member(i)) {
			return false
		}
	}
	return true
}
