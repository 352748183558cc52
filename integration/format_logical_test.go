package integration

import (
	"fmt"
	"strings"
	"testing"

	java "cqlflow/integration/javaclient"
)

// A logicalType is an Avro type, a value of it, and what that must be in a column.
type logicalType struct {
	name       string
	branch     string // in a union: the base type, or the name of a named one
	definition string
	text       string // in Avro's JSON encoding
	cqlType    string
	want       string
}

func onBase(name, base, logical, text, cqlType, want string) logicalType {
	return logicalType{name, base, fmt.Sprintf(`{"type": %q, "logicalType": %s}`, base, logical), text, cqlType, want}
}

func onFixed(name string, size int, logical, text, cqlType, want string) logicalType {
	return logicalType{name, name, fmt.Sprintf(`{"type": "fixed", "name": %q, "size": %d, "logicalType": %s}`, name, size, logical), text, cqlType, want}
}

func logicalTypes() []logicalType {
	const (
		decimal  = `"decimal", "precision": 9, "scale": 2`
		unscaled = `"\u0001\u00e2\u003a"` // 123450
		instant  = `"2024-02-29 12:30:45.123Z"`
		inBerlin = `"2024-02-29 11:30:45.123Z"`
		uuid     = `"41414141-4141-4141-4141-414141414142"`
	)
	return []logicalType{
		onBase("price", "bytes", decimal, unscaled, "decimal", "1234.50"),
		onBase("price_double", "bytes", decimal, unscaled, "double", "1234.5"),
		onBase("price_text", "bytes", decimal, unscaled, "text", `"1234.50"`),
		onFixed("price_fixed", 4, decimal, `"\u00ff\u00ff\u00ff\u0083"`, "decimal", "-1.25"),
		onBase("price_big", "bytes", `"big-decimal"`, `"\u0006\u0001\u00e2\u003a\u0004"`, "decimal", "1234.50"),
		onBase("uuid_text", "string", `"uuid"`, uuid, "uuid", uuid),
		onFixed("uuid_fixed", 16, `"uuid"`, `"AAAAAAAAAAAAAAAB"`, "uuid", uuid),
		onBase("day", "int", `"date"`, "19782", "date", `"2024-02-29"`),
		onBase("time_ms", "int", `"time-millis"`, "45045123", "time", `"12:30:45.123000000"`),
		onBase("time_us", "long", `"time-micros"`, "45045123456", "time", `"12:30:45.123456000"`),
		onBase("at_ms", "long", `"timestamp-millis"`, "1709209845123", "timestamp", instant),
		onBase("at_us", "long", `"timestamp-micros"`, "1709209845123999", "timestamp", instant),
		onBase("at_ns", "long", `"timestamp-nanos"`, "1709209845123999999", "timestamp", instant),
		onBase("before_1970", "long", `"timestamp-micros"`, "-1", "timestamp", `"1969-12-31 23:59:59.999Z"`),
		onBase("local_ms", "long", `"local-timestamp-millis"`, "1709209845123", "timestamp", inBerlin),
		onBase("local_us", "long", `"local-timestamp-micros"`, "1709209845123999", "timestamp", inBerlin),
		onBase("local_ns", "long", `"local-timestamp-nanos"`, "1709209845123999999", "timestamp", inBerlin),
		onFixed("span", 12, `"duration"`, `"\u0001\u0000\u0000\u0000\u0002\u0000\u0000\u0000\u0003\u0000\u0000\u0000"`, "duration", `"1mo2d3ms"`),
		onBase("cdc_varint", "bytes", `"cql_varint"`, `"\u0001\u0000\u0000\u0000\u0000\u0000\u0000\u0000\u0000"`, "varint", "18446744073709551616"),
		{"cdc_decimal", "cql_decimal", `{"type": "record", "name": "cql_decimal", "logicalType": "cql_decimal",
			"fields": [{"name": "bigint", "type": "bytes"}, {"name": "scale", "type": "int"}]}`,
			`{"bigint": ` + unscaled + `, "scale": 3}`, "decimal", "123.450"},
		{"cdc_duration", "cql_duration", `{"type": "record", "name": "cql_duration", "logicalType": "cql_duration",
			"fields": [{"name": "months", "type": "int"}, {"name": "days", "type": "int"}, {"name": "nanoseconds", "type": "long"}]}`,
			`{"months": -1, "days": -2, "nanoseconds": -3}`, "duration", `"-1mo2d3ns"`},
		{"cdc_tuple", "Tuple_1f", `{"type": "record", "name": "Tuple_1f", "logicalType": "cql_tuple",
			"fields": [{"name": "index_0", "type": ["null", "double"]}, {"name": "index_1", "type": ["null", "string"]}]}`,
			`{"index_0": {"double": 1.5}, "index_1": null}`, "frozen<tuple<double, text>>", "[1.5, null]"},
	}
}

// eachLogicalType joins a copy of template for each type. Avro lets a named type be defined only once, so $define
// is its definition and $type a later use.
func eachLogicalType(template string) string {
	var parts []string
	for _, l := range logicalTypes() {
		use := l.definition
		if strings.Contains(use, `"name"`) {
			use = `"` + l.branch + `"`
		}
		parts = append(parts, strings.NewReplacer(
			"$name", l.name, "$branch", l.branch, "$define", l.definition, "$type", use, "$text", l.text, "$cql", l.cqlType).Replace(template))
	}
	return strings.Join(parts, ", ")
}

// sendLogicalTypes sends one record that has each type as a field, and inside unions, arrays, maps and records.
// The topic's locale and unit would garble a value that was converted by way of text or a bare number.
func sendLogicalTypes(j *job) (verify func(*testing.T)) {
	definition := `{"type": "record", "name": "Everything", "fields": [` + eachLogicalType(`
		{"name": "$name", "type": $define},
		{"name": "$name_union", "type": ["null", $type]},
		{"name": "$name_array", "type": {"type": "array", "items": $type}},
		{"name": "$name_map", "type": {"type": "map", "values": ["null", $type]}}`) + `,
		{"name": "deep", "type": ["null", {"type": "map", "values": {"type": "record", "name": "Inner", "fields": [` + eachLogicalType(`
			{"name": "$name", "type": $type},
			{"name": "$name_array", "type": ["null", {"type": "array", "items": ["null", $type]}]}`) + `]}}]}]}`
	record := `{` + eachLogicalType(`"$name": $text, "$name_union": {"$branch": $text}, "$name_array": [$text], "$name_map": {"k": {"$branch": $text}}`) +
		`, "deep": {"map": {"k": {` + eachLogicalType(`"$name": $text, "$name_array": {"array": [{"$branch": $text}]}`) + `}}}}`

	j.exec("CREATE TYPE $ks.inner ("+eachLogicalType("$name $cql, $name_array list<$cql>")+")",
		"CREATE TABLE $ks.logical (id int PRIMARY KEY, deep map<text, frozen<inner>>, "+
			eachLogicalType("$name $cql, $name_union $cql, $name_array list<$cql>, $name_map map<text, $cql>")+")")
	topic := j.topic("logical", 0)
	j.section(topic, "logical", "id=key, deep=value.deep, "+
		eachLogicalType("$name=value.$name, $name_union=value.$name_union, $name_array=value.$name_array, $name_map=value.$name_map"))
	for key, value := range map[string]string{"locale": "de_DE", "timeZone": "Europe/Berlin", "unit": "SECONDS"} {
		j.set("topic."+topic+".codec."+key, value)
	}
	fromJava(java.Avro(definition), "1", record)(j.t, topic)

	return func(t *testing.T) {
		for _, l := range logicalTypes() {
			j.wantRows(t,
				fmt.Sprintf("%s AS a, %[1]s_union AS b, %[1]s_array AS c, %[1]s_map AS d, deep['k'].%[1]s AS e, deep['k'].%[1]s_array AS f FROM $ks.logical", l.name),
				fmt.Sprintf(`{"a": %s, "b": %[1]s, "c": [%[1]s], "d": {"k": %[1]s}, "e": %[1]s, "f": [%[1]s]}`, l.want))
		}
	}
}
