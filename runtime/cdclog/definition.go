package cdclog

import (
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

// A definition is the rows of system_schema that make up one table at one moment: its own row, its
// columns, its dropped columns and the types they use. It is not changed once made.
type definition struct{ commitlog.Schema }

func (d *definition) row() commitlog.TableRow { return d.Tables[0] }

func (d *definition) sameName(other *definition) bool {
	return d.Keyspace == other.Keyspace && d.row().Name == other.row().Name
}

// rowsOf returns the part of a schema or a change that is about one table.
func rowsOf(s *commitlog.Schema, row commitlog.TableRow) *definition {
	d := &definition{commitlog.Schema{Keyspace: s.Keyspace, Timestamp: row.Timestamp, Tables: []commitlog.TableRow{row}}}
	for _, c := range s.Columns {
		if c.Table == row.Name {
			d.Columns = append(d.Columns, c)
		}
	}
	for _, c := range s.Dropped {
		if c.Table == row.Name {
			d.Dropped = append(d.Dropped, c)
		}
	}
	return d
}

// withTypes adds the types that the columns use and d lacks, each from the first pool that has it.
func (d *definition) withTypes(pools ...[]commitlog.TypeRow) *definition {
	pool := slices.Concat(pools...)
	var use func(typeText string)
	use = func(typeText string) {
		_, _ = cql.ParseType(typeText, func(name string) (*cql.Type, error) { // a fault shows when the table is built
			named := func(t commitlog.TypeRow) bool { return t.Name == name && !t.Deleted }
			if i := slices.IndexFunc(pool, named); i >= 0 && !slices.ContainsFunc(d.Types, named) {
				d.Types = append(d.Types, pool[i])
				for _, field := range pool[i].FieldTypes {
					use(field)
				}
			}
			return &cql.Type{Kind: cql.UDT, Name: name}, nil
		})
	}
	for _, t := range d.Types {
		for _, field := range t.FieldTypes {
			use(field)
		}
	}
	for _, c := range d.Columns {
		if !c.Deleted {
			use(c.Type)
		}
	}
	return d
}

// isCreation tells the rows of a CREATE from those of an ALTER, which has no key column unless it renames
// one, and then deletes the old name.
func (d *definition) isCreation() bool {
	return slices.ContainsFunc(d.Columns, func(c commitlog.ColumnRow) bool { return c.Kind == "partition_key" }) &&
		!slices.ContainsFunc(d.Columns, func(c commitlog.ColumnRow) bool { return c.Deleted })
}

// after returns the definition as a change leaves it, or d itself if the change is about other things or
// older. The pool has the keyspace's types.
func (d *definition) after(change *commitlog.Schema, pool []commitlog.TypeRow) *definition {
	if change.Keyspace != d.Keyspace || change.Timestamp < d.Timestamp {
		return d
	}
	next, touched := &definition{d.Schema}, false
	if i := slices.IndexFunc(change.Tables, func(r commitlog.TableRow) bool {
		return !r.Deleted && r.ID == d.row().ID && r.Timestamp >= d.row().Timestamp
	}); i >= 0 {
		rows := rowsOf(change, change.Tables[i])
		if rows.isCreation() {
			return rows.withTypes(change.Types, pool, d.Types)
		}
		next.Merge(&rows.Schema)
		touched = true
	}
	next.Types = slices.Clone(d.Types)
	for i, held := range d.Types {
		for _, t := range change.Types {
			// ALTER TYPE only adds and renames fields. Anything else is a new type with the old name.
			if n := len(held.FieldTypes); t.Name == held.Name && len(t.FieldTypes) >= n && slices.Equal(t.FieldTypes[:n], held.FieldTypes) &&
				!slices.Equal(t.FieldNames, held.FieldNames) {
				next.Types[i], next.Timestamp, touched = t, max(next.Timestamp, t.Timestamp), true
			}
		}
	}
	if !touched {
		return d
	}
	return next.withTypes(change.Types, pool)
}

// isDroppedBy reports whether a change drops the table, or shows that it was dropped by giving its name to
// another.
func (d *definition) isDroppedBy(change *commitlog.Schema) bool {
	own := d.row()
	return change.Keyspace == d.Keyspace && (change.DroppedAt > own.Timestamp ||
		slices.ContainsFunc(change.Tables, func(r commitlog.TableRow) bool {
			return r.Name == own.Name && r.Timestamp > own.Timestamp && (r.Deleted || r.ID != own.ID)
		}))
}

// leadsTo reports whether ALTERs could have made later out of d. If not, the table was dropped and made
// again WITH ID, and neither definition decodes the other's entries.
func (d *definition) leadsTo(later *definition) bool {
	return !slices.ContainsFunc(d.Columns, func(c commitlog.ColumnRow) bool {
		kept := slices.ContainsFunc(later.Columns, func(l commitlog.ColumnRow) bool {
			return l.Kind == c.Kind && l.Type == c.Type && l.Position == c.Position && (l.Position >= 0 || l.Name == c.Name)
		})
		return !c.Deleted && !kept && !slices.ContainsFunc(later.Dropped, func(l commitlog.DroppedRow) bool { return l.Name == c.Name })
	})
}

// statement spells a table as CQL, with those of its options that the log's reader knows.
func (d *definition) statement(table *cql.Table) string {
	var columns, partitionKey, clustering, order []string
	for _, c := range table.Columns {
		name := cql.QuoteName(c.Name)
		column := name + " " + c.Type.String()
		switch c.Role {
		case cql.PartitionKey:
			partitionKey = append(partitionKey, name)
		case cql.Clustering:
			i := slices.IndexFunc(d.Columns, func(r commitlog.ColumnRow) bool { return r.Name == c.Name })
			clustering, order = append(clustering, name), append(order, name+" "+strings.ToUpper(d.Columns[i].Order))
		case cql.Static:
			column += " static"
		}
		columns = append(columns, column)
	}
	key := strings.Join(partitionKey, ", ")
	if len(partitionKey) > 1 {
		key = "(" + key + ")"
	}
	options := fmt.Sprintf("cdc = %t", d.row().CDC)
	if len(order) > 0 {
		options = fmt.Sprintf("CLUSTERING ORDER BY (%s) AND %s", strings.Join(order, ", "), options)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s)) WITH %s;",
		table, strings.Join(columns, ", "), strings.Join(append([]string{key}, clustering...), ", "), options)
}
