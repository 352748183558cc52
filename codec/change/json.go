package change

import (
	"strconv"
	"strings"

	"cqlflow/codec/cql"
)

func jsonString(text string) []byte {
	quoted, _ := cql.AppendJSON(nil, textType, append([]byte{}, strings.ToValidUTF8(text, "\uFFFD")...))
	return quoted
}

func jsonLabel(name string) []byte { return append(jsonString(name), ':') }

// separate appends a comma unless an object or array has just been opened.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func (c *Encoder) appendJSONChange(dst []byte, e *Event) (_ []byte, err error) {
	dst = append(append(dst, `{"op":"`...), e.Op.String()...)
	dst = append(append(dst, `","table":`...), c.jsonTable...)
	dst = strconv.AppendInt(append(dst, `,"ts":`...), e.Time, 10)
	if e.TTL != 0 {
		dst = strconv.AppendInt(append(dst, `,"ttl":`...), int64(e.TTL), 10)
		dst = strconv.AppendInt(append(dst, `,"expiresAt":`...), e.ExpiresAt, 10)
	}
	if dst, err = c.eventKey.Append(append(dst, `,"key":`...), e.Key); err != nil {
		return nil, err
	}
	if e.Op == DeleteRange {
		dst, err = c.AppendRange(append(dst, `,"range":`...), e)
		return append(dst, '}'), err
	}
	for m, cells := range e.members() {
		if dst, err = c.appendJSONCells(dst, member(m), cells); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// A member is one of the three parts of a change that hold cells.
type member int

const (
	setMember member = iota
	addMember
	removeMember
)

var memberNames = [...]string{setMember: "set", addMember: "add", removeMember: "remove"}

func (e *Event) members() [len(memberNames)][]Cell {
	return [...][]Cell{setMember: e.Set, addMember: e.Add, removeMember: e.Remove}
}

func (c *Encoder) appendJSONCells(dst []byte, m member, cells []Cell) (_ []byte, err error) {
	if !c.keepsAny(cells) {
		return dst, nil
	}
	dst = append(append(append(dst, `,"`...), memberNames[m]...), `":{`...)
	for _, cell := range cells {
		if !c.keeps[cell.Column] {
			continue
		}
		column := &c.table.Columns[cell.Column]
		dst = append(separate(dst), c.labels[cell.Column]...)
		switch {
		case m == removeMember:
			dst, err = cql.AppendJSON(dst, c.removed[cell.Column], cell.Data)
		case m == addMember && column.Type.Kind == cql.UDT:
			dst, err = appendJSONFields(dst, column.Type, cell.Data)
		default:
			dst, err = cql.AppendJSON(dst, column.Type, cell.Data)
		}
		if err != nil {
			return nil, inColumn(column, err)
		}
	}
	return append(dst, '}'), nil
}

// appendJSONFields appends a UDT without its null fields.
func appendJSONFields(dst []byte, t *cql.Type, data []byte) (_ []byte, err error) {
	dst = append(dst, '{')
	fields := cql.NewParts(t, data)
	for fields.Next() {
		if fields.Data == nil {
			continue
		}
		dst = append(cql.AppendJSONName(separate(dst), t.FieldNames[fields.Index]), ':')
		if dst, err = cql.AppendJSON(dst, fields.Type, fields.Data); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), fields.Err()
}

func (c *Encoder) appendJSONBound(dst []byte, b Bound) (_ []byte, err error) {
	if len(b.Values) == 0 {
		return append(dst, "null"...), nil
	}
	dst = append(dst, `{"values":[`...)
	for i, value := range b.Values {
		if dst, err = cql.AppendJSON(separate(dst), c.clustering[i].Type, value); err != nil {
			return nil, inColumn(&c.clustering[i], err)
		}
	}
	return append(strconv.AppendBool(append(dst, `],"inclusive":`...), b.Inclusive), '}'), nil
}
