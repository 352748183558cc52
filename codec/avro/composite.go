package avro

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
)

// recordLogical recognises the records in which DataStax's CDC writes decimals, durations and tuples.
func recordLogical(n *node, name string) logical {
	switch name = cmp.Or(name, n.shortName()); {
	case name == "cql_decimal":
		return cqlDecimal(n)
	case name == "cql_duration":
		return cqlDuration(n)
	case name == "cql_tuple" || strings.HasPrefix(n.shortName(), "Tuple_"):
		return cqlTuple(n)
	}
	return logical{}
}

// part returns the position of the field with this name and kind, or -1.
func part(n *node, name string, k kind) int {
	i := n.fieldIndex(name)
	if i < 0 || n.fields[i].typ.kind != k || n.fields[i].typ.logical.convert != nil {
		return -1
	}
	return i
}

func cqlDecimal(n *node) logical {
	unscaled, scale := part(n, "bigint", kindBytes), part(n, "scale", kindInt)
	if len(n.fields) != 2 || min(unscaled, scale) < 0 {
		return logical{}
	}
	return logical{func(a *primitive.Arena, v *codec.Value) (err error) {
		*v, err = a.Decimal(v.Items[unscaled].Bytes, v.Items[scale].Int)
		return err
	}, codec.Number}
}

func cqlDuration(n *node) logical {
	months, days, nanos := part(n, "months", kindInt), part(n, "days", kindInt), part(n, "nanoseconds", kindLong)
	if len(n.fields) != 3 || min(months, days, nanos) < 0 {
		return logical{}
	}
	return logical{func(_ *primitive.Arena, v *codec.Value) error {
		parts := v.Items
		*v = codec.Value{Kind: codec.Duration, Months: int32(parts[months].Int), Days: int32(parts[days].Int), Int: parts[nanos].Int}
		return nil
	}, codec.Duration}
}

func cqlTuple(n *node) logical {
	order := tupleOrder(n)
	if order == nil {
		return logical{}
	}
	return logical{func(a *primitive.Arena, v *codec.Value) error {
		items, err := a.Grow(nil, int64(len(order)))
		if err != nil {
			return err
		}
		for i, from := range order {
			items[i] = v.Items[from]
			items[i].Name = nil
		}
		*v = codec.Value{Kind: codec.List, Items: items}
		return nil
	}, codec.List}
}

// tupleOrder returns the position of each member's field, or nil unless the fields are index_N or
// _N, counting from 0 or 1.
func tupleOrder(n *node) []int {
	order := slices.Repeat([]int{-1}, len(n.fields)+1)
	for i, f := range n.fields {
		digits, ok := strings.CutPrefix(strings.TrimPrefix(string(f.name), "index"), "_")
		number, err := strconv.Atoi(digits)
		if !ok || err != nil || number < 0 || number >= len(order) {
			return nil
		}
		order[number] = i
	}
	if order[0] < 0 {
		order = order[1:]
	} else {
		order = order[:len(n.fields)]
	}
	if len(order) == 0 || slices.Contains(order, -1) {
		return nil
	}
	return order
}

// arrayLogical recognises an array of key and value records, which is how Kafka Connect and Java's
// reflection write a map whose keys are not plain strings.
func arrayLogical(n *node, v *fastjson.Value) logical {
	entry := n.element
	key, value := entry.fieldIndex("key"), entry.fieldIndex("value")
	marked := entry.name == "io.confluent.connect.avro.MapEntry" ||
		attribute(v, "items", "connect.internal.type") == "MapEntry" ||
		strings.HasPrefix(entry.name, "org.apache.avro.reflect.Pair")
	if !marked || len(entry.fields) != 2 || min(key, value) < 0 {
		return logical{}
	}
	return logical{func(a *primitive.Arena, v *codec.Value) error {
		for i := range v.Items {
			pair := v.Items[i].Items
			name, err := keyText(a, &pair[key])
			if err != nil {
				return primitive.InItem(i, err)
			}
			v.Items[i] = pair[value]
			v.Items[i].Name = name
		}
		v.Kind = codec.Object
		return nil
	}, codec.Object}
}

// keyText spells a map key as a JSON object would.
func keyText(a *primitive.Arena, key *codec.Value) ([]byte, error) {
	switch key.Kind {
	case codec.Null:
		return nil, errors.New("a map key is null")
	case codec.String, codec.Enum, codec.Number:
		return key.Bytes, nil
	default:
		const usual = 40
		text, err := json.Append(a.Buffer(usual+2*len(key.Bytes)), key)
		if err == nil && len(key.Items) > 0 { // each map around a key doubles its escapes
			err = a.Count(int64(len(text) / primitive.BytesPerValue))
		}
		return bytes.Trim(text, `"`), err
	}
}
