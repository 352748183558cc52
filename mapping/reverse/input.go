package reverse

import (
	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/mapping/expression"
)

// input is the row that a plan is looking at.
type input struct {
	table *cql.Table
	used  []bool // beside the table's columns
	row   [][]byte
	known []bool

	decoder cql.Decoder
}

func newInput(table *cql.Table) *input {
	return &input{table: table, used: make([]bool, len(table.Columns))}
}

func (in *input) knows(column int) bool { return in.known == nil || in.known[column] }

// data returns a column's bytes, which are null if it is not known.
func (in *input) data(column int) []byte {
	if !in.knows(column) {
		return nil
	}
	return in.row[column]
}

func (in *input) lookup(column int) expression.Lookup {
	var value codec.Value
	return func() (_ *codec.Value, err error) {
		if !in.knows(column) {
			return expression.Unknown, nil
		}
		value, err = in.decoder.Decode(in.table.Columns[column].Type, in.row[column])
		return &value, err
	}
}

var null = &codec.Value{Kind: codec.Null}

func lookupNull() (*codec.Value, error) { return null, nil }
