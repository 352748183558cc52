package cql

import "slices"

// A tableDraft is a CREATE TABLE whose closing parenthesis has not been read.
type tableDraft struct {
	Table
	key []keyName
}

type keyName struct {
	name string
	role Role
	at   int // the token, for errors
}

func (p *schemaParser) createTable() error {
	start := p.at
	name, conditional, err := p.target("if", "not", "exists")
	if err != nil {
		return err
	}
	draft := &tableDraft{Table: Table{Keyspace: name.keyspace, Name: name.name}}
	if err := p.definitions(func() error { return p.tableEntry(draft) }); err != nil {
		return err
	}
	switch {
	case !p.done() && !p.peek().Is("with"):
		return p.unexpected(`WITH or ";"`)
	case draft.key == nil:
		return p.blame(start, "table %s has no PRIMARY KEY", draft)
	case !slices.ContainsFunc(p.tables, name.isTable):
		p.tables = append(p.tables, &draft.Table)
		p.clusteringOrder(&draft.Table)
		return p.moveKeyFirst(draft)
	case conditional:
		return nil
	default:
		return p.blame(start, "table %s is defined twice", draft)
	}
}

// clusteringOrder looks through a table's options for the columns that CLUSTERING ORDER BY calls DESC.
func (p *schemaParser) clusteringOrder(table *Table) {
	for !p.done() && !p.accept("clustering", "order", "by", "(") {
		p.at++
	}
	for more := !p.done(); more; more = p.accept(",") {
		name, _ := p.name()
		if column := table.Column(name); !p.accept("asc") && p.accept("desc") && column != nil {
			column.Descending = true
		}
	}
}

// definitions reads a list in parentheses, which like Cassandra's may end with a comma.
func (p *schemaParser) definitions(entry func() error) error {
	if err := p.expect("("); err != nil {
		return err
	}
	for {
		if err := entry(); err != nil {
			return err
		}
		if p.accept(")") || p.accept(",", ")") {
			return nil
		}
		if !p.accept(",") {
			return p.unexpected(`"," or ")"`)
		}
	}
}

func (p *schemaParser) tableEntry(draft *tableDraft) error {
	start := p.at
	standsAlone := p.accept("primary", "key")
	if !standsAlone {
		if err := p.addColumn(&draft.Table, false); err != nil || !p.accept("primary", "key") {
			return err
		}
	}
	if draft.key != nil {
		return p.blame(start, "table %s has more than one PRIMARY KEY", draft)
	}
	if standsAlone {
		return p.keyClause(draft)
	}
	draft.key = []keyName{{draft.Columns[len(draft.Columns)-1].Name, PartitionKey, start}}
	return nil
}

// addColumn reads: name type [STATIC] [MASKED WITH DEFAULT | MASKED WITH function(arguments)].
func (p *schemaParser) addColumn(table *Table, ifNotExists bool) error {
	start := p.at
	name, t, err := p.typedName(table.Keyspace)
	if err != nil {
		return err
	}
	column := Column{Name: name, Type: t}
	if p.accept("static") {
		column.Role = Static
	}
	if p.accept("masked", "with") {
		if _, _, err := p.qualifiedName(); err != nil {
			return err
		}
		p.skipBrackets()
	}
	if table.Column(name) == nil {
		table.Columns = append(table.Columns, column)
	} else if !ifNotExists {
		return p.blame(start, "table %s already has a column %s", table, QuoteName(name))
	}
	return nil
}

// keyClause reads (a, b) or ((a, b), c).
func (p *schemaParser) keyClause(draft *tableDraft) error {
	role := PartitionKey
	column := func() error {
		at := p.at
		name, err := p.name()
		draft.key = append(draft.key, keyName{name, role, at})
		return err
	}
	return p.definitions(func() error {
		defer func() { role = Clustering }()
		if role == PartitionKey && p.peek().Is("(") {
			return p.definitions(column)
		}
		return column()
	})
}

func (p *schemaParser) moveKeyFirst(draft *tableDraft) error {
	for i, key := range draft.key {
		switch at := columnIndex(&draft.Table, key.name); {
		case at < 0:
			return p.blame(key.at, "the PRIMARY KEY names %s, which is not a column of %s", QuoteName(key.name), draft)
		case draft.Columns[at].Role != Regular:
			return p.blame(key.at, "column %s is static, or is already in the PRIMARY KEY", QuoteName(key.name))
		default:
			draft.Columns[at].Role = key.role
			draft.Columns[i], draft.Columns[at] = draft.Columns[at], draft.Columns[i]
		}
	}
	return nil
}

func columnIndex(table *Table, name string) int {
	return slices.IndexFunc(table.Columns, func(c Column) bool { return c.Name == name })
}

func (p *schemaParser) alterTable() error {
	start := p.at
	name, conditional, err := p.target("if", "exists")
	at := slices.IndexFunc(p.tables, name.isTable)
	switch {
	case err != nil || at < 0 && conditional:
		return err
	case at < 0:
		return p.blame(start, "table %s is altered, but no CREATE TABLE for it comes first", QuoteName(name.name))
	}
	table := p.tables[at]
	switch {
	case p.accept("add"):
		ifNotExists := p.accept("if", "not", "exists")
		return p.oneOrMore(func() error { return p.addColumn(table, ifNotExists) })
	case p.accept("drop", "compact", "storage"):
		return nil
	case p.accept("drop"):
		ifExists := p.accept("if", "exists")
		return p.oneOrMore(func() error { return p.dropColumn(table, ifExists) })
	case p.accept("rename"):
		has := func(column string) bool { return table.Column(column) != nil }
		return p.renames(has, func(from, to string) { table.Column(from).Name = to })
	default: // options and masks do not change what is written
		return nil
	}
}

// oneOrMore reads entries separated by commas, in parentheses or not.
func (p *schemaParser) oneOrMore(entry func() error) error {
	if p.peek().Is("(") {
		return p.definitions(entry)
	}
	for {
		if err := entry(); err != nil || p.done() || p.peek().Is("using") {
			return err
		}
		if !p.accept(",") {
			return p.unexpected(`"," or ";"`)
		}
	}
}

func (p *schemaParser) dropColumn(table *Table, ifExists bool) error {
	start := p.at
	name, err := p.name()
	at := columnIndex(table, name)
	switch {
	case err != nil || at < 0 && ifExists:
		return err
	case at < len(table.PrimaryKey()):
		return p.blame(start, "table %s has no column %s outside its primary key", table, QuoteName(name))
	default:
		table.Columns = slices.Delete(table.Columns, at, at+1)
		return nil
	}
}

// renames reads [IF EXISTS] a TO b AND c TO d.
func (p *schemaParser) renames(has func(name string) bool, rename func(from, to string)) error {
	ifExists := p.accept("if", "exists")
	for more := true; more; more = p.accept("and") {
		start := p.at
		from, err := p.name()
		if err != nil {
			return err
		}
		if err := p.expect("to"); err != nil {
			return err
		}
		to, err := p.name()
		if err != nil {
			return err
		}
		switch {
		case has(from) && has(to):
			return p.blame(start, "%s cannot be renamed to %s, which exists", QuoteName(from), QuoteName(to))
		case has(from):
			rename(from, to)
		case !ifExists:
			return p.blame(start, "there is no %s to rename", QuoteName(from))
		}
	}
	return nil
}
