package cql

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cqlflow/codec"
)

const marshalPackage = "org.apache.cassandra.db.marshal."

var classKinds = map[string]Kind{
	"AsciiType": ASCII, "LongType": Bigint, "BytesType": Blob, "BooleanType": Boolean, "CounterColumnType": Counter,
	"SimpleDateType": Date, "DecimalType": Decimal, "DoubleType": Double, "DurationType": Duration,
	"FloatType": Float, "InetAddressType": Inet, "Int32Type": Int, "ShortType": Smallint, "UTF8Type": Text,
	"TimeType": Time, "TimestampType": Timestamp, "DateType": Timestamp, "TimeUUIDType": TimeUUID,
	"ByteType": Tinyint, "UUIDType": UUID, "IntegerType": Varint, "ListType": List, "SetType": Set,
	"MapType": Map, "TupleType": Tuple, "UserType": UDT, "VectorType": Vector,
}

// ParseClass reads a type spelt with Cassandra's class names, as the native protocol describes
// vectors and durations. A class that it does not know is a Custom type.
func ParseClass(class string) (*Type, error) {
	t, err := parseClass(class, 0)
	if err != nil {
		return nil, fmt.Errorf("type %s: %w", excerpt([]byte(strings.ReplaceAll(class, marshalPackage, ""))), err)
	}
	return t, nil
}

func parseClass(class string, depth int) (*Type, error) {
	if depth > codec.MaxDepth {
		return nil, errTypeDepth
	}
	class = strings.TrimSpace(class)
	name, args, err := splitClass(class)
	if err != nil {
		return nil, err
	}
	if (name == "FrozenType" || name == "ReversedType") && len(args) == 1 {
		t, err := parseClass(args[0], depth+1)
		if err == nil && name == "FrozenType" {
			t = t.frozen()
		}
		return t, err
	}
	switch kind := classKinds[name]; kind {
	case Custom:
		return &Type{Kind: Custom, Name: class}, nil
	case UDT:
		return parseUserClass(args, depth)
	case List, Set, Map, Tuple, Vector:
		return parseCompositeClass(kind, args, depth)
	default:
		return &Type{Kind: kind}, nil
	}
}

// splitClass splits Name(a, b(c, d)) into its name and its outermost arguments.
func splitClass(class string) (name string, args []string, err error) {
	name, rest, hasArgs := strings.Cut(class, "(")
	if name = strings.TrimPrefix(strings.TrimSpace(name), marshalPackage); name == "" {
		return "", nil, errors.New("a class name is missing")
	}
	if !hasArgs {
		return name, nil, nil
	}
	depth, start := 0, 0
	for i, c := range []byte(rest) {
		switch {
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ',' && depth == 0:
			args, start = append(args, strings.TrimSpace(rest[start:i])), i+1
		case c == ')' && i == len(rest)-1:
			return name, append(args, strings.TrimSpace(rest[start:i])), nil
		case c == ')':
			return "", nil, errors.New("text follows the closing parenthesis")
		}
	}
	return "", nil, errors.New("a parenthesis is never closed")
}

func parseCompositeClass(kind Kind, args []string, depth int) (*Type, error) {
	dimension := 0
	if kind == Vector && len(args) == 2 {
		var err error
		if dimension, err = strconv.Atoi(args[1]); err != nil {
			return nil, fmt.Errorf("%s is not a vector's dimension", excerpt([]byte(args[1])))
		}
		args = args[:1]
	}
	elems := make([]*Type, len(args))
	for i, arg := range args {
		var err error
		if elems[i], err = parseClass(arg, depth+1); err != nil {
			return nil, err
		}
	}
	return newComposite(kind, elems, dimension)
}

// parseUserClass reads the arguments keyspace, name, field:class, ..., whose names are in hex.
func parseUserClass(args []string, depth int) (*Type, error) {
	if len(args) < 3 {
		return nil, errors.New("UserType takes a keyspace, a name and fields")
	}
	name, err := hex.DecodeString(args[1])
	if err != nil {
		return nil, fmt.Errorf("the name of a UserType: %w", err)
	}
	t := &Type{Kind: UDT, Name: string(name)}
	for _, arg := range args[2:] {
		hexField, class, _ := strings.Cut(arg, ":")
		field, err := hex.DecodeString(strings.TrimSpace(hexField))
		if err != nil {
			return nil, fmt.Errorf("the name of a field of %s: %w", name, err)
		}
		elem, err := parseClass(class, depth+1)
		if err != nil {
			return nil, err
		}
		t.FieldNames, t.Elems = append(t.FieldNames, string(field)), append(t.Elems, elem)
	}
	return t, nil
}
