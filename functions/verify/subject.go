package verify

import (
	"context"
	"slices"

	"cqlflow/codec/cql"
	"cqlflow/mapping/reverse"
)

// A subject is one comparison: a table, and the topics that should agree with it.
type subject struct {
	index  uint32
	table  *cql.Table
	topics []string // as Record.Topic

	partitionLength, keyLength int
	defaultTTL                 int64
	regular, static            []int // the columns that are compared

	skipped string // why nothing is compared, or empty
	notes   []string
	// What else than a fault can put a row on one side alone.
	ifOnlyInTable, ifOnlyInTopic string

	wholeRows    bool // each message holds its row
	projects     bool // the topic leaves out columns that can keep a row alive
	rereadsLists bool // an edited list was sent whole
	cutsTimes    bool // to microseconds
	lostHistory  bool
	hasGaps      bool          // what is lost may be later than a delete that is not
	filter       *reverse.Plan // or nil

	scanned, suspects int64
	suspected         bool // it has ever had suspects
	rereads           bool // its suspects are read one by one
	tally
}

func (v *verifier) addSubject(ctx context.Context, table *cql.Table) (*subject, error) {
	defaultTTL, err := v.Database.DefaultTTL(ctx, table)
	s := &subject{
		index: uint32(len(v.subjects)), table: table, defaultTTL: defaultTTL,
		partitionLength: len(table.PartitionKey()), keyLength: len(table.PrimaryKey()),
	}
	v.subjects = append(v.subjects, s)
	return s, err
}

func (s *subject) columnsOf(static bool) []int {
	if static {
		return s.static
	}
	return s.regular
}

func (s *subject) compares(column int) bool {
	_, found := slices.BinarySearch(s.columnsOf(s.table.Columns[column].Role == cql.Static), column)
	return found
}

// setCompared does nothing for a column of the primary key.
func (s *subject) setCompared(column int, compared bool) {
	columns := &s.regular
	if s.table.Columns[column].Role == cql.Static {
		columns = &s.static
	}
	switch i, found := slices.BinarySearch(*columns, column); {
	case column < s.keyLength || found == compared:
	case compared:
		*columns = slices.Insert(*columns, i, column)
	default:
		*columns = slices.Delete(*columns, i, i+1)
	}
}

func (s *subject) selection(key [][]byte) Selection {
	return Selection{Table: s.table, Columns: slices.Concat(s.static, s.regular, s.filterColumns()), Key: key}
}

// filterColumns are those that are read for the filter alone.
func (s *subject) filterColumns() (columns []int) {
	for i := s.keyLength; s.filter != nil && i < len(s.table.Columns); i++ {
		if s.filter.Reads(i) && !s.compares(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// excuse says why the topic need not have a row of the table.
func (s *subject) excuse(values [][]byte, static bool) doubt {
	if s.filter == nil {
		return certain
	}
	s.filter.Load(values, nil)
	if passes, err := s.filter.Passes(); static || err != nil || !passes {
		return filtered
	}
	return certain
}

// hasPlainKey reports whether a row's canonical key is surely the one that finds it.
func (s *subject) hasPlainKey() bool {
	return !slices.ContainsFunc(s.table.PrimaryKey(), func(c cql.Column) bool {
		return len(c.Type.Elems) > 0 || c.Type.Kind == cql.Time && s.cutsTimes
	})
}

func (s *subject) topicLabel() string {
	if len(s.topics) == 1 {
		return "topic " + s.topics[0]
	}
	return "the topics"
}
