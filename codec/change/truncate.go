package change

import (
	"encoding/binary"
	"errors"
	"slices"
	"sort"
	"unicode/utf8"

	"cqlflow/codec/cql"
)

// ErrTooLarge is what the Fit methods return when no cutting of text and blobs is enough.
var ErrTooLarge = errors.New("the value is too large even with its text and blobs cut")

// Fit is Append for a record that may take no more than limit bytes. It cuts the longest text and
// blob values to one length, the greatest that fits, and names the fields that it cut.
func (r *Record) Fit(dst []byte, values [][]byte, limit int) (out []byte, cut []string, err error) {
	if out, err = r.Append(dst, values); err != nil || len(out)-len(dst) <= limit {
		return out, nil, err
	}
	short := make([][]byte, len(values))
	return fit(dst, limit, func(k *cutter) ([]byte, error) {
		for i, data := range values {
			short[i] = k.column(&r.fields[i], data)
		}
		return r.Append(out[:len(dst)], short)
	})
}

// FitRow is AppendRow with the cutting of Record.Fit.
func (c *Encoder) FitRow(dst []byte, row [][]byte, limit int) (out []byte, cut []string, err error) {
	values, err := c.project(row)
	if err != nil {
		return dst, nil, err
	}
	return c.row.Fit(dst, values, limit)
}

// FitChange is AppendChange with the cutting of Record.Fit. It leaves e as it is.
func (c *Encoder) FitChange(dst []byte, e *Event, limit int) (out []byte, cut []string, err error) {
	if out, err = c.AppendChange(dst, e); err != nil || len(out)-len(dst) <= limit {
		return out, nil, err
	}
	short := *e
	return fit(dst, limit, func(k *cutter) ([]byte, error) {
		short.Set, short.Add = c.cutCells(k, e.Set), c.cutCells(k, e.Add)
		return c.AppendChange(out[:len(dst)], &short)
	})
}

func (c *Encoder) cutCells(k *cutter, cells []Cell) []Cell {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if c.keeps[cell.Column] {
			cells[i].Data = k.column(&c.table.Columns[cell.Column], cell.Data)
		}
	}
	return cells
}

// fit searches for the greatest length at which encode adds no more than limit bytes to dst.
func fit(dst []byte, limit int, encode func(*cutter) ([]byte, error)) ([]byte, []string, error) {
	tooLong := sort.Search(limit+1, func(length int) bool {
		out, err := encode(&cutter{length: length})
		return err != nil || len(out)-len(dst) > limit
	})
	if tooLong <= 0 {
		return dst, nil, ErrTooLarge
	}
	k := cutter{length: tooLong - 1}
	out, err := encode(&k)
	return out, k.names, err
}

// A cutter shortens text and blobs in values that are known to be well formed. It spares keys, set
// elements and map keys, which would become other ones.
type cutter struct {
	length int
	cuts   int
	names  []string // of the columns that lost something
}

func (k *cutter) column(column *cql.Column, data []byte) []byte {
	if isKey(column) {
		return data
	}
	before := k.cuts
	short := k.value(column.Type, data)
	if k.cuts > before {
		k.names = append(k.names, column.Name)
	}
	return short
}

func (k *cutter) value(t *cql.Type, data []byte) []byte {
	if len(data) <= k.length {
		return data
	}
	switch t.Kind {
	case cql.Blob:
		k.cuts++
		return data[:k.length]
	case cql.Text, cql.ASCII:
		k.cuts++
		end := k.length
		for end > 0 && !utf8.RuneStart(data[end]) {
			end--
		}
		return data[:end]
	case cql.List, cql.Map, cql.Tuple, cql.UDT:
		return k.composite(t, data)
	default:
		return data
	}
}

func (k *cutter) composite(t *cql.Type, data []byte) []byte {
	var short []byte
	parts := cql.NewParts(t, data)
	if t.Kind == cql.List || t.Kind == cql.Map {
		short = binary.BigEndian.AppendUint32(nil, uint32(parts.Count/len(t.Elems)))
	}
	for parts.Next() {
		if parts.IsKey() {
			short = cql.AppendPart(short, parts.Data)
		} else {
			short = cql.AppendPart(short, k.value(parts.Type, parts.Data))
		}
	}
	return short
}

func isKey(column *cql.Column) bool {
	return column.Role == cql.PartitionKey || column.Role == cql.Clustering
}
