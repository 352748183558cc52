package reverse

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/codec/spelling"
	"cqlflow/mapping"
	"cqlflow/mapping/expression"
)

// ownHeaders are those that the source sets.
var ownHeaders = []string{"op", "table", "rowVersion", "eventId", "late", "range", "truncated"}

type compiler struct {
	Spec
	in            *input
	setting, text string // what is being compiled
	problems      []mapping.Problem
}

func (c *compiler) report(err error, warning bool) {
	if p := (mapping.Problem{Setting: c.setting, Message: err.Error(), Warning: warning}); !slices.Contains(c.problems, p) {
		c.problems = append(c.problems, p)
	}
}

func (c *compiler) failAt(offset int, err error) {
	c.report(mapping.Locate(c.text, offset, err), false)
}

func (c *compiler) failed() bool {
	return slices.ContainsFunc(c.problems, func(p mapping.Problem) bool { return !p.Warning })
}

// NoColumn says that a table lacks a column, and which one may have been meant.
func NoColumn(table *cql.Table, name string) error {
	var names []string
	for _, column := range table.Columns {
		names = append(names, column.Name)
	}
	if nearest := spelling.Nearest(name, names); nearest != "" {
		return fmt.Errorf("%s has no column %q; did you mean %s?", table, expression.Clip(name), nearest)
	}
	return fmt.Errorf("%s has no column %q", table, expression.Clip(name))
}

func (c *compiler) indexOf(name string) int {
	return slices.IndexFunc(c.in.table.Columns, func(column cql.Column) bool { return column.Name == name })
}

// use returns the index of a column that is to be read, or reports it and returns -1.
func (c *compiler) use(name string, forKey bool) int {
	i := c.indexOf(name)
	switch {
	case i < 0:
		c.report(NoColumn(c.in.table, name), !forKey)
	case forKey && i >= len(c.in.table.PrimaryKey()):
		c.report(fmt.Errorf("a key cannot hold %s: a deleted row has only its primary key", cql.QuoteName(name)), false)
	default:
		c.in.used[i] = true
	}
	return i
}

func (c *compiler) program(text string, offset int, forKey bool) *expression.Program {
	program, err := expression.Compile(text, expression.Options{
		Formats: c.Formats, Columns: true, Condition: c.setting == "filter",
		Bind: func(r expression.Reference) (expression.Lookup, error) {
			if i := c.use(r.Root, forKey); i >= 0 {
				return c.in.lookup(i), nil
			}
			return lookupNull, nil
		},
	})
	if err != nil {
		c.failAt(offset, err)
	}
	return program
}

func (c *compiler) compileMapping(p *Plan) {
	entries, err := mapping.ParseReversed(c.text)
	if err != nil {
		c.report(err, false)
		return
	}
	fields := map[string][]field{}
	for _, e := range entries {
		if err := c.checkTarget(e, fields[e.Root]); err != nil {
			c.failAt(e.At, err)
		}
		fields[e.Root] = append(fields[e.Root], c.field(e))
	}
	p.headers = fields["header"]
	if !c.failed() {
		p.Key, p.Value = c.shape(fields["key"], true), c.shape(fields["value"], false)
	}
}

func (c *compiler) checkTarget(e mapping.Reversed, earlier []field) error {
	switch {
	case slices.ContainsFunc(earlier, func(f field) bool { return f.name == e.Field }):
		return fmt.Errorf("%s is mapped twice", expression.Clip(label(e)))
	case len(earlier) > 0 && (e.Field == "" || earlier[0].name == ""):
		return fmt.Errorf("map the whole %s or its fields, not both", e.Root)
	case e.Field == "" && c.Avro:
		return fmt.Errorf("an Avro %s is a record; map its fields, as in %[1]s.id=id", e.Root)
	case e.Field == "" && e.Root == "key" && c.KeyIncludesTable:
		return errors.New("keyIncludesTable adds a field to the key; map its fields, as in key.id=id")
	case e.Root == "header" && slices.Contains(ownHeaders, e.Field):
		return fmt.Errorf("the source sets the header %s itself; choose another name", e.Field)
	}
	return nil
}

func label(e mapping.Reversed) string { return strings.TrimSuffix(e.Root+"."+e.Field, ".") }

func (c *compiler) field(e mapping.Reversed) field {
	f := field{name: e.Field, label: label(e), in: c.in, column: -1}
	// A column whose name has a dot in it comes before a field of a UDT.
	if e.Plain && (c.indexOf(e.Source) >= 0 || !strings.ContainsAny(e.Source, ".(")) {
		f.column = c.use(e.Source, e.Root == "key")
	} else {
		f.program = c.program(e.Source, e.At, e.Root == "key")
	}
	return f
}

func (c *compiler) shape(fields []field, isKey bool) *Shape {
	switch {
	case len(fields) == 0:
		return nil
	case fields[0].name == "":
		return &Shape{whole: &fields[0]}
	}
	s := new(Shape)
	var columns []cql.Column
	for _, f := range fields {
		switch {
		case f.column >= 0:
			column := c.in.table.Columns[f.column]
			if column.Name = f.name; !isKey {
				column.Role = cql.Regular
			}
			s.typed, columns = append(s.typed, f), append(columns, column)
		case c.Avro && f.program == nil: // its column is gone, and so is its type
		case c.Avro:
			s.typed, columns = append(s.typed, f), append(columns, cql.Column{Name: f.name, Type: textType})
		default:
			s.computed = append(s.computed, f)
		}
	}
	if isKey && c.KeyIncludesTable {
		s.table, columns = []byte(c.Name), append(columns, change.TableField)
	}
	var err error
	if s.record, err = change.NewRecord(c.Name, columns, c.Avro); err != nil {
		c.report(err, false)
	}
	return s
}
