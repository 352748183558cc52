package source

import (
	"slices"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/mapping"
	"cqlflow/mapping/reverse"
)

// A stream is one table's messages to one topic, through all the table's versions.
type stream struct {
	Capture
	topicName string
	key       string // of its section, or "cdc"
	id        uint64
	topic     functions.Topic  // nil until it is opened
	route     *Route           // likewise, but a reader has one too
	lanes     map[string]*lane // by partition key
}

// A plan is how a stream publishes one version of its table.
type plan struct {
	*stream
	table   *commitlog.Table
	name    []byte // as published
	rows    bool   // content: row
	encoder *change.Encoder
	// plain is encoder for JSON, as dead letters are.
	plain   *change.Encoder
	mapped  *reverse.Plan
	avro    *functions.AvroSchemas
	allowed [change.Snapshot + 1]bool
	// watched are the columns whose changes show in messages.
	watched []bool
	statics bool // some of them are static

	// The row that the filter and the mapping see of an event.
	values [][]byte
	known  []bool
}

// newPlan returns no plan if any problem is more than a warning.
func newPlan(settings *Settings, s *stream, table *commitlog.Table) (*plan, []mapping.Problem) {
	name := settings.publishedName(table.Table)
	p := &plan{
		stream: s, table: table, name: []byte(name), rows: s.Content != "change",
		values: make([][]byte, len(table.Columns)), known: make([]bool, len(table.Columns)),
	}
	options := change.Options{
		Name: name, Avro: s.Format == "avro", Change: !p.rows,
		Columns: s.Columns, ExcludeColumns: s.ExcludeColumns, KeyIncludesTable: settings.KeyIncludesTable,
		AvroKeyNames: table.FirstKeyNames,
	}
	var problems []mapping.Problem
	p.mapped, problems = reverse.Compile(reverse.Spec{
		Mapping: s.Mapping, Filter: s.Filter, Name: name, Avro: options.Avro, KeyIncludesTable: options.KeyIncludesTable, Formats: s.Formats,
	}, table.Table)
	problems = append(problems, checkProjection("columns", s.Columns, table.Table)...)
	problems = append(problems, checkProjection("excludeColumns", s.ExcludeColumns, table.Table)...)
	var err error
	if p.encoder, err = change.NewEncoder(table.Table, options); err == nil {
		options.Avro = false
		p.plain, err = change.NewEncoder(table.Table, options)
	}
	if err != nil {
		problems = append(problems, mapping.Problem{Setting: "content", Message: err.Error()})
	}
	if err != nil || p.mapped == nil {
		return nil, problems
	}
	p.planSelection()
	if s.Format == "avro" {
		p.planSchemas()
	}
	return p, problems
}

func checkProjection(setting string, names []string, table *cql.Table) (problems []mapping.Problem) {
	for _, name := range names {
		if table.Column(name) == nil {
			problems = append(problems, mapping.Problem{Setting: setting, Message: reverse.NoColumn(table, name).Error(), Warning: true})
		}
	}
	return problems
}

func (p *plan) planSelection() {
	for op := range change.Snapshot {
		kind := op
		if op.Deletes() {
			kind = change.Delete
		}
		p.allowed[op] = len(p.Operations) == 0 || slices.Contains(p.Operations, kind.String())
	}
	p.allowed[change.Snapshot] = p.allowed[change.Insert]
	for i, column := range p.table.Columns {
		// A change to a column of the filter can bring a row in.
		watched := p.encoder.Keeps(i) && p.mapped.Value == nil || p.rows && p.mapped.Reads(i)
		p.watched = append(p.watched, watched)
		p.statics = p.statics || watched && column.Role == cql.Static
	}
}

func (p *plan) planSchemas() {
	p.avro = new(functions.AvroSchemas)
	p.avro.Key, p.avro.Value = p.encoder.Schemas()
	if p.mapped.Key != nil {
		p.avro.Key = p.mapped.Key.Schema()
	}
	if p.mapped.Value != nil {
		p.avro.Value = p.mapped.Value.Schema()
	}
}

// selects reports whether an event is of a kind, and touches a column, that the plan publishes.
func (p *plan) selects(e *change.Event) bool {
	if !p.allowed[e.Op] {
		return false
	}
	return e.Op != change.Update && !e.Static() || p.touches(e)
}

func (p *plan) touches(e *change.Event) bool {
	watches := func(cell change.Cell) bool { return p.watched[cell.Column] }
	return slices.ContainsFunc(e.Set, watches) || slices.ContainsFunc(e.Add, watches) || slices.ContainsFunc(e.Remove, watches) ||
		slices.ContainsFunc(e.Unread, func(column int) bool { return p.watched[column] })
}

func (p *plan) nets(e *change.Event) bool { return p.Net > 0 && e.Op != change.Snapshot }

func (p *plan) needsRead(e *change.Event) bool { return p.rows || p.encoder.NeedsRead(e) }

// load shows the filter and the mapping what is known of an event's row. Stored may be nil.
func (p *plan) load(e *change.Event, stored *StoredRow) {
	for i := range p.values {
		p.values[i], p.known[i] = nil, false
		switch {
		case i < len(e.Key):
			p.values[i], p.known[i] = e.Key[i], e.Key[i] != nil
		case stored != nil && (!e.Static() || p.table.Columns[i].Role == cql.Static):
			p.values[i], p.known[i] = stored.Values[i], true
		}
	}
	if !p.rows {
		for _, cell := range e.Set {
			p.values[cell.Column], p.known[cell.Column] = cell.Data, true
		}
	}
	p.mapped.Load(p.values, p.known)
}

// selection is what to read for an event.
func (p *plan) selection(e *change.Event) Selection {
	if e.Static() || isWide(e) {
		return Selection{
			Table: p.table, Key: e.Key[:len(p.table.PartitionKey())], Static: e.Static(),
			Start: commitlog.Bound(e.Start), End: commitlog.Bound(e.End),
		}
	}
	return Selection{Table: p.table, Key: e.Key}
}

// isWide reports a delete of a range or a partition.
func isWide(e *change.Event) bool {
	return e.Op == change.DeleteRange || e.Op == change.DeletePartition
}
