package main

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gocql/gocql"
)

// A dataset is an endless series of records, each the same in every run and each for a row of its own.
// Its first two columns, id and ts, are the primary key.
type dataset struct {
	name string
	// partitions is how many the rows take turns in.
	partitions int
	// others gives the values of the other columns, whose Go types decide their CQL and Avro types.
	others func(random *rand.Rand) []any
	names  []string
}

var (
	orderColumns = []string{"note", "qty", "price", "paid", "ref", "tags"}

	scattered = &dataset{name: "scattered", partitions: math.MaxInt, names: orderColumns, others: orderValues}
	clustered = &dataset{name: "clustered", partitions: 1000, names: orderColumns, others: orderValues}
	wideRows  = &dataset{name: "125 columns", partitions: math.MaxInt, names: wideColumns(), others: wideValues}
	largeRows = &dataset{name: "100 KB values", partitions: math.MaxInt, names: []string{"body"}, others: largeValues}
)

func anyWord(random *rand.Rand) string {
	return [...]string{"amber", "birch", "cedar", "delta", "ember", "flint", "grove", "heron"}[random.IntN(8)]
}

// orderValues make a JSON record of about 230 bytes, with its key.
func orderValues(random *rand.Rand) []any {
	var ref gocql.UUID
	binary.BigEndian.PutUint64(ref[:8], random.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(ref[8:], random.Uint64()>>2|1<<63)
	note := fmt.Sprintf("order of %s and %s for the %s %s warehouse", anyWord(random), anyWord(random), anyWord(random), anyWord(random))
	return []any{note, random.Int32N(1000), float64(random.IntN(1_000_000)) / 100, random.IntN(2) == 0, ref,
		[]string{anyWord(random), anyWord(random), anyWord(random)}}
}

const wideOthers = 123

func wideColumns() (names []string) {
	for i := range wideOthers {
		names = append(names, fmt.Sprintf("c%03d", i))
	}
	return names
}

func wideValues(random *rand.Rand) (values []any) {
	for len(values) < wideOthers {
		values = append(values, anyWord(random), random.Int32N(1_000_000), float64(random.IntN(1_000_000))/100)
	}
	return values
}

func largeValues(random *rand.Rand) []any {
	var raw []byte
	for len(raw) < 50_000 {
		raw = binary.LittleEndian.AppendUint64(raw, random.Uint64())
	}
	return []any{hex.EncodeToString(raw)}
}

func (d *dataset) columns() []string { return append([]string{"id", "ts"}, d.names...) }

func (d *dataset) primaryKey(i int) (id int64, ts time.Time) {
	return int64(i % d.partitions), time.UnixMilli(1_704_067_200_000 + int64(i)).UTC()
}

func (d *dataset) values(i int) []any {
	id, ts := d.primaryKey(i)
	return append([]any{id, ts}, d.others(rand.New(rand.NewPCG(uint64(i), 1)))...)
}

func (d *dataset) mapping() string {
	entries := []string{"id=key.id"}
	for _, name := range d.columns()[1:] {
		entries = append(entries, name+"=value."+name)
	}
	return strings.Join(entries, ", ")
}

// types returns each column with its CQL type, and the Avro schema of a record.
func (d *dataset) types() (cql, avro string) {
	var columns, fields []string
	names := d.columns()
	for i, value := range d.values(0) {
		types := map[string][2]string{
			"int64": {"bigint", `"long"`}, "int32": {"int", `"int"`}, "float64": {"double", `"double"`}, "bool": {"boolean", `"boolean"`},
			"string": {"text", `"string"`}, "gocql.UUID": {"uuid", `"string"`},
			"time.Time": {"timestamp", `"long"`}, // the DataStax Kafka sink cannot take the logical type
			"[]string":  {"list<text>", `{"type":"array","items":"string"}`},
		}[fmt.Sprintf("%T", value)]
		columns = append(columns, names[i]+" "+types[0])
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":%s}`, names[i], types[1]))
	}
	return strings.Join(columns, ", "), `{"type":"record","name":"Event","fields":[` + strings.Join(fields, ",") + `]}`
}

type payloadFormat string

const (
	asJSON payloadFormat = "JSON"
	asAvro payloadFormat = "Avro"
)

func jsonPayload(names []string, values []any) []byte {
	payload := []byte{'{'}
	for i, value := range values {
		if ts, ok := value.(time.Time); ok {
			value = ts.Format("2006-01-02T15:04:05.000Z")
		}
		text, _ := json.Marshal(value) // which takes every type of a dataset
		payload = append(append(append(append(append(payload, '"'), names[i]...), `":`...), text...), ',')
	}
	payload[len(payload)-1] = '}'
	return payload
}

func appendAvro(to []byte, value any) []byte {
	switch v := value.(type) {
	case []any:
		for _, field := range v {
			to = appendAvro(to, field)
		}
		return to
	case int64:
		return binary.AppendVarint(to, v)
	case int32:
		return binary.AppendVarint(to, int64(v))
	case time.Time:
		return binary.AppendVarint(to, v.UnixMilli())
	case string:
		return append(binary.AppendVarint(to, int64(len(v))), v...)
	case gocql.UUID:
		return appendAvro(to, v.String())
	case float64:
		return binary.LittleEndian.AppendUint64(to, math.Float64bits(v))
	case []string:
		to = binary.AppendVarint(to, int64(len(v)))
		for _, item := range v {
			to = appendAvro(to, item)
		}
		return append(to, 0)
	default:
		return append(to, cqlCell(value)...) // a boolean
	}
}

// A rawCell is a value as Cassandra's protocol carries it, which the driver passes on untouched.
type rawCell []byte

func (c *rawCell) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return *c, nil }

func (c *rawCell) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*c = data
	return nil
}

func cqlCell(value any) (cell rawCell) {
	switch v := value.(type) {
	case time.Time:
		return cqlCell(v.UnixMilli())
	case string:
		return rawCell(v)
	case gocql.UUID:
		return v[:]
	case []string:
		cell = cqlCell(int32(len(v)))
		for _, item := range v {
			cell = append(append(cell, cqlCell(int32(len(item)))...), item...)
		}
		return cell
	default:
		cell, _ = binary.Append(nil, binary.BigEndian, value) // a number or a boolean
		return cell
	}
}

func cqlCells(values []any) []rawCell {
	cells := make([]rawCell, len(values))
	for i, value := range values {
		cells[i] = cqlCell(value)
	}
	return cells
}

// A backlog is records first to first+count-1 of a dataset.
type backlog struct {
	data         *dataset
	first, count int

	// What follows is worked out once.
	sum      rowDigest
	payloads map[payloadFormat][]keyedPayload
}

type keyedPayload struct {
	index      int
	key, value []byte
}

func (b *backlog) digest() rowDigest {
	for i := b.sum.rows; i < b.count; i++ {
		b.sum.add(cqlCells(b.data.values(b.first + i)))
	}
	return b.sum
}

func (b *backlog) messages(format payloadFormat) []keyedPayload {
	if b.payloads == nil {
		b.payloads = map[payloadFormat][]keyedPayload{}
	}
	names := b.data.columns()
	for i := b.first + len(b.payloads[format]); i < b.first+b.count; i++ {
		values := b.data.values(i)
		m := keyedPayload{index: i, key: fmt.Appendf(nil, `{"id":%d}`, values[0])}
		if format == asAvro {
			m.value = appendAvro(nil, values)
		} else {
			m.value = jsonPayload(names, values)
		}
		b.payloads[format] = append(b.payloads[format], m)
	}
	return b.payloads[format]
}
