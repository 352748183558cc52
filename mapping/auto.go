package mapping

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/mapping/expression"
)

// feedByName makes the entries of an auto mapping.
func (d *draft) feedByName(table *cql.Table) {
	for _, c := range table.Columns {
		if reason := unwritable(c.Type); reason != "" && !isKey(c) {
			d.warn("mapping", "auto leaves out %s.%s: %s", table, cql.QuoteName(c.Name), reason)
			continue
		}
		// Where columns differ only in case, each takes only the field of its exact name.
		exact := slices.ContainsFunc(table.Columns, func(other cql.Column) bool {
			return other.Name != c.Name && strings.EqualFold(other.Name, c.Name)
		})
		name := newFieldName(c.Name, exact)
		var from *source
		switch {
		case !isKey(c) || d.KeyPolicy == "value":
			from = &source{text: "value." + c.Name, origin: fromValue, read: d.in.valueField(name)}
		case d.KeyPolicy == "key":
			from = &source{text: "key." + c.Name, origin: fromKey, read: d.in.keyField(name, c.Type, table)}
		case d.KeyPolicy == "position":
			from = d.position(c, table)
		default:
			from = d.in.keyOrValueField(name, table)
		}
		if d.KeyPolicy != "position" || !isKey(c) {
			if from.plain = true; from.origin&fromKey != 0 {
				from.keyFields = []fieldName{name}
			}
		}
		d.feeds = append(d.feeds, feed{entry{column: c.Name, quoted: true}, from})
	}
	if d.KeyPolicy == "position" {
		d.checkPosition(table)
	}
}

type fieldName struct {
	name    string
	escaped string // as the source spells it in Avro, if that differs
	exact   bool
}

func newFieldName(name string, exact bool) fieldName {
	f := fieldName{name: name, exact: exact}
	if escaped := codec.AvroName(name); escaped != name {
		f.escaped = escaped
	}
	return f
}

// in finds the field in an object: by its exact name, else by the only one that differs in case.
func (f fieldName) in(object *codec.Value) (*codec.Value, error) {
	if f.escaped != "" && !object.Untyped {
		if v := object.Member(f.escaped); v != nil {
			return v, nil
		}
	}
	if v := object.Member(f.name); v != nil {
		return v, nil
	}
	found := absent
	if f.exact || object.Kind != codec.Object {
		return found, nil
	}
	for i := range object.Items {
		v := &object.Items[i]
		if len(v.Name) != len(f.name) || !strings.EqualFold(string(v.Name), f.name) {
			continue
		}
		if found != absent && string(found.Name) != string(v.Name) {
			return nil, fmt.Errorf("the fields %s and %s both match; map the columns by name", found.Name, v.Name)
		}
		found = v
	}
	return found, nil
}

func (in *input) valueField(name fieldName) expression.Lookup {
	object := in.value.object(skipped)
	return func() (*codec.Value, error) {
		v, err := object()
		if err != nil || v == skipped {
			return v, err
		}
		if v.Kind != codec.Object {
			return nil, fmt.Errorf("auto needs a JSON object or a record, and the value is %s", describeWhole(v))
		}
		return name.in(v)
	}
}

func describeWhole(v *codec.Value) string {
	if v.Kind == codec.Raw || v.Kind == codec.String {
		return fmt.Sprintf("%q", expression.Clip(string(v.Bytes[:min(len(v.Bytes), 256)])))
	}
	return v.Kind.String()
}

// keyField reads a field of the key, or the whole key if that alone is the primary key.
func (in *input) keyField(name fieldName, t *cql.Type, table *cql.Table) expression.Lookup {
	object := in.key.object(null)
	single := len(table.PrimaryKey()) == 1
	takesObject := t.Kind == cql.UDT || t.Kind == cql.Map || t.Kind == cql.Tuple
	return func() (*codec.Value, error) {
		key, err := object()
		if err != nil || key == null {
			return key, err
		}
		if key.Kind != codec.Object && !single {
			return nil, fmt.Errorf("a primary key of several columns needs a key with fields, and the key is %s", describeWhole(key))
		}
		v, err := name.in(key)
		if v == absent && single && (key.Kind != codec.Object || takesObject) {
			return key, nil
		}
		return v, err
	}
}

func (in *input) keyOrValueField(name fieldName, table *cql.Table) *source {
	keyObject, valueField := in.key.object(absent), in.valueField(name)
	advice := ""
	if len(table.PrimaryKey()) == 1 {
		advice = "; set keyPolicy to key if the whole key is the primary key"
	}
	lacking := fmt.Errorf("neither the key nor the value has this field%s", advice)
	return &source{text: "key." + name.name + " or value." + name.name, origin: fromKey | fromValue,
		read: func() (*codec.Value, error) {
			key, keyErr := keyObject()
			if keyErr != nil {
				key = absent // a key such as {tenant}:7 only looks like JSON
			}
			v, err := name.in(key)
			if v == absent {
				v, err = valueField()
			}
			if err == nil && v.Kind == codec.Absent {
				return nil, cmp.Or(keyErr, lacking)
			}
			return v, err
		}}
}

// positionPart returns topic, partition or offset for a column of that name, with or without a prefix.
func positionPart(c cql.Column) string {
	part := strings.ToLower(c.Name[strings.LastIndexByte(c.Name, '_')+1:])
	if part == "topic" || part == "partition" || part == "offset" {
		return part
	}
	return ""
}

func holdsWholePosition(table *cql.Table) bool {
	key := table.PrimaryKey()
	return len(key) == 1 && (key[0].Type.Kind == cql.Text || key[0].Type.Kind == cql.ASCII)
}

func (d *draft) position(c cql.Column, table *cql.Table) *source {
	part := positionPart(c)
	if holdsWholePosition(table) {
		part = "position"
	}
	from, err := d.in.plainSource("meta." + part)
	if err != nil {
		d.fail("keyPolicy", "position cannot fill the key column %s: the primary key must be one text column, "+
			"or columns named topic, partition and offset, with or without a prefix such as kafka_", c.Name)
	}
	return from
}

func (d *draft) checkPosition(table *cql.Table) {
	has := func(part string) bool {
		return slices.ContainsFunc(table.PrimaryKey(), func(c cql.Column) bool { return positionPart(c) == part })
	}
	switch {
	case holdsWholePosition(table) || has(""):
	case !has("offset"):
		d.fail("keyPolicy", "position needs a column named offset in the primary key of %s", table)
	case !has("partition"):
		d.warn("keyPolicy", "the primary key of %s has no partition column, so the partitions of a topic "+
			"overwrite each other's rows", table)
	}
}
