package cql

import (
	"cmp"
	"fmt"
	"slices"
)

// ParseSchema returns the tables that a .cql file or the output of DESCRIBE defines, in order. It
// follows USE, and CREATE, ALTER and DROP of tables and types, and skips other statements. A table
// that is given no keyspace has an empty one.
func ParseSchema(text string) ([]*Table, error) {
	tokens, err := Tokenize(text)
	if err != nil {
		return nil, err
	}
	p := schemaParser{types: map[qualified]*Type{}}
	for len(tokens) > 0 {
		end := statementEnd(tokens)
		p.cursor = &cursor{tokens: tokens[:end]}
		if err := p.statement(); err != nil {
			return nil, fmt.Errorf("line %d: %w", tokens[min(p.at, end-1)].Line, err)
		}
		tokens = tokens[end:]
	}
	return p.finish(), nil
}

// statementEnd returns the size of the first statement. A semicolon is a statement of its own, and
// CREATE starts a new one, so that a forgotten semicolon cannot hide a table.
func statementEnd(tokens []Token) int {
	if tokens[0].Is(";") {
		return 1
	}
	for i := 1; i < len(tokens); i++ {
		if tokens[i].Is(";") || tokens[i].Is("create") && i+1 < len(tokens) && isDefinable(tokens[i+1]) {
			return i
		}
	}
	return len(tokens)
}

func isDefinable(t Token) bool { return t.Is("table") || t.Is("columnfamily") || t.Is("type") }

type qualified struct{ keyspace, name string }

// A schemaParser holds what the statements so far have defined. After an error, its cursor is at
// the token to blame.
type schemaParser struct {
	*cursor
	keyspace string // from USE
	tables   []*Table
	types    map[qualified]*Type
	parts    int // see spellOut
}

// statementWords can start a statement of CQL or cqlsh. Any other word is likely a slip that
// would lose a table.
var statementWords = []string{
	"add", "alter", "apply", "begin", "capture", "comment", "consistency", "copy", "create", "delete", "desc",
	"describe", "drop", "exit", "expand", "grant", "insert", "list", "login", "paging", "quit", "revoke",
	"security", "select", "serial", "show", "source", "tracing", "truncate", "update",
}

func (p *schemaParser) statement() (err error) {
	switch {
	case p.accept("use"):
		p.keyspace, err = p.name()
		return err
	case p.accept("create", "table") || p.accept("create", "columnfamily"):
		return p.createTable()
	case p.accept("create", "type"):
		return p.createType()
	case p.accept("alter", "table") || p.accept("alter", "columnfamily"):
		return p.alterTable()
	case p.accept("alter", "type"):
		return p.alterType()
	case p.accept("drop", "table") || p.accept("drop", "columnfamily"):
		name, _, err := p.target("if", "exists")
		p.tables = slices.DeleteFunc(p.tables, name.isTable)
		return err
	case p.accept("drop", "type"):
		name, _, err := p.target("if", "exists")
		delete(p.types, name)
		return err
	case p.accept("drop", "keyspace"):
		return p.dropKeyspace()
	case p.accept(";") || slices.ContainsFunc(statementWords, p.peek().Is):
		return nil
	default:
		return p.unexpected("a CQL statement")
	}
}

// target reads an optional condition, such as IF EXISTS, and the name of a table or type.
func (p *schemaParser) target(condition ...string) (name qualified, conditional bool, err error) {
	conditional = p.accept(condition...)
	name.keyspace, name.name, err = p.qualifiedName()
	name.keyspace = cmp.Or(name.keyspace, p.keyspace)
	return name, conditional, err
}

func (q qualified) isTable(t *Table) bool { return t.Keyspace == q.keyspace && t.Name == q.name }

func (p *schemaParser) dropKeyspace() error {
	p.accept("if", "exists")
	keyspace, err := p.name()
	p.tables = slices.DeleteFunc(p.tables, func(t *Table) bool { return t.Keyspace == keyspace })
	for name := range p.types {
		if name.keyspace == keyspace {
			delete(p.types, name)
		}
	}
	return err
}

// blame moves the cursor back to a token, so that the error has that token's line.
func (p *schemaParser) blame(at int, format string, args ...any) error {
	p.at = at
	return fmt.Errorf(format, args...)
}

// skipBrackets consumes a parenthesis and all up to its partner, if one is next.
func (p *schemaParser) skipBrackets() {
	if !p.accept("(") {
		return
	}
	for depth := 1; depth > 0 && !p.done(); p.at++ {
		if p.peek().Is("(") {
			depth++
		} else if p.peek().Is(")") {
			depth--
		}
	}
}

// finish puts the columns outside each primary key in order.
func (p *schemaParser) finish() []*Table {
	for _, table := range p.tables {
		rest := table.Columns[len(table.PrimaryKey()):]
		slices.SortFunc(rest, func(a, b Column) int { return cmp.Compare(a.Name, b.Name) })
	}
	return p.tables
}
