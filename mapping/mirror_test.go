package mapping

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/avro"
	"cqlflow/codec/change"
	"cqlflow/codec/cql"
)

func TestMirroredTTLCountsDownWhileItsWriteWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		value := fmt.Appendf(nil, `{"op":"insert","ts":5,"ttl":100,"expiresAt":%d,"key":{"id":1,"n":2},"set":{"pair":[1,2]}}`, time.Now().Unix()+60)
		var row Row
		if err := mustCompile(t, testSpec("mirror"), testTable(t, "carts")).Apply(&Message{Value: codec.Payload{Data: value}}, &row); err != nil {
			t.Fatal(err)
		}
		for _, left := range []int{60, 20, 1} {
			row.SetWriteTime(row.OwnTime)
			if got := renderRow(t, &row); !matches(fmt.Sprintf("INSERT ... TTL %d; UPDATE ... TTL %[1]d SET ...", left), got) {
				t.Errorf("with %d s left: %s", left, got)
			}
			time.Sleep(40 * time.Second)
		}
	})
}

func TestEscapedAvroNamesAreMapped(t *testing.T) {
	tables, err := cql.ParseSchema(`CREATE TYPE a.size ("in cm" int); CREATE TABLE a.b ("1st" int PRIMARY KEY, "a b" frozen<size>, a_x0020_b int)`)
	if err != nil {
		t.Fatal(err)
	}
	encoder, err := change.NewEncoder(tables[0], change.Options{Name: "a.b", Avro: true})
	if err != nil {
		t.Fatal(err)
	}
	payload := func(definition string, data []byte, err error) codec.Payload {
		schema, parseErr := avro.Parse(definition)
		if err != nil || parseErr != nil {
			t.Fatal(err, parseErr)
		}
		return codec.Payload{Data: data, Schema: schema}
	}
	values := [][]byte{{0, 0, 0, 1}, {0, 0, 0, 4, 0, 0, 0, 2}, {0, 0, 0, 3}}
	keySchema, valueSchema := encoder.Schemas()
	key, keyErr := encoder.AppendKey(nil, values[:1])
	value, valueErr := encoder.AppendRow(nil, values)
	m := &Message{Key: payload(keySchema, key, keyErr), Value: payload(valueSchema, value, valueErr)}
	for mapping, want := range map[string]string{
		"auto": `(1, {"in cm": 2}, 3)`,
		`"1st"=key['1st'], "a b"="value.a b", a_x0020_b="value.a b.in cm"`: `(1, {"in cm": 2}, 2)`,
	} {
		var row Row
		if err := mustCompile(t, testSpec(mapping), tables[0]).Apply(m, &row); err != nil || !strings.Contains(renderRow(t, &row), want) {
			t.Errorf("%s gave %s, %v", mapping, renderRow(t, &row), err)
		}
	}
}
