package change

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	oracle "github.com/twmb/avro"

	"cqlflow/codec"
	"cqlflow/codec/cql"
)

// oracleJSON returns what another Avro library reads, tersely and without null members.
func oracleJSON(t *testing.T, schema string, message []byte) string {
	t.Helper()
	var decoded any
	if rest, err := must(oracle.Parse(schema)).Decode(message, &decoded); err != nil || len(rest) > 0 {
		t.Fatalf("%x leaves %x: %v", message, rest, err)
	}
	text := regexp.MustCompile(`"\w+":null,|,?"\w+":null`).ReplaceAllString(string(must(json.Marshal(decoded))), "")
	return strings.NewReplacer(`"`, "", ",}", "}").Replace(text)
}

func TestAvroChanges(t *testing.T) {
	c := encoderOf(Options{Avro: true, Change: true, KeyIncludesTable: true})
	keySchema, valueSchema := c.Schemas()
	fields := &Event{
		Op: Insert, Table: orders.Table, Time: -1, Key: [][]byte{number(1), number(2)},
		Set:    []Cell{{index("e"), nil}, {index("w"), empty}},
		Add:    []Cell{{index("u"), bytesOf(orders.Column("u").Type, "[null,2]")}},
		Remove: []Cell{{index("u"), bytesOf(orders.Column("l").Type, `["x"]`)}},
	}
	for want, e := range map[string]*Event{
		"{add:{m:{a:b}},expiresAt:1060,key:{c:1,k:1},nulled:[v],op:update,remove:{m:[b]},set:{l:[b],w:3},table:shop.orders,ts:5,ttl:60}": eventOf(busyRow()),
		"{key:{k:1},nulled:[],op:delete_range,range:{start:{inclusive:false,values:{_0:2}}},table:shop.orders,ts:5}":                     rangeEvent(),
		"{add:{u:{y:2}},key:{c:2,k:1},nulled:[e,w],op:insert,remove:{u:[x]},set:{},table:shop.orders,ts:-1}":                             fields,
	} {
		if got := oracleJSON(t, valueSchema, must(c.AppendChange(nil, e))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if got := oracleJSON(t, keySchema, must(c.AppendKey(nil, fields.Key))); got != "{__table:shop.orders,c:2,k:1}" {
		t.Errorf("the key is %s", got)
	}
}

func TestAvroTimeIsExactOnlyInChanges(t *testing.T) {
	table := tableOf("CREATE TABLE t (k time PRIMARY KEY);")
	for change, want := range map[bool]string{true: "{k:1234}", false: "{k:1000}"} {
		c := must(NewEncoder(table, Options{Name: "a.b", Avro: true, Change: change}))
		schema, _ := c.Schemas()
		if got := oracleJSON(t, schema, must(c.AppendKey(nil, [][]byte{{0, 0, 0, 0, 0, 0, 4, 210}}))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAvroRowOfAKeyOnlyTableIsNoTombstone(t *testing.T) {
	c := must(NewEncoder(tableOf("CREATE TABLE t (k int PRIMARY KEY);"), Options{Name: "a.b", Avro: true}))
	_, schema := c.Schemas()
	if value := must(c.AppendRow(nil, [][]byte{nil})); len(value) == 0 || oracleJSON(t, schema, value) != "{}" {
		t.Errorf("got %#v", value)
	}
}

func TestAvroSchemaNamesEachRecordOnce(t *testing.T) {
	table := tableOf(`CREATE TYPE t (d decimal); CREATE TYPE "long" ("a b" frozen<t>);
		CREATE TABLE t (k uuid PRIMARY KEY, a t, b "long", c decimal, d tuple<varint>);`)
	const want = `{type:record,name:my_x002D_ks.t,fields:[` +
		`{name:k,type:{type:string,logicalType:uuid}},` +
		`{name:a,type:[null,{type:record,name:my_x002D_ks.t_,fields:[{name:d,type:[null,{type:record,name:my_x002D_ks.cql_decimal,` +
		`logicalType:cql_decimal,fields:[{name:bigint,type:bytes},{name:scale,type:int}]}],default:null}]}],default:null},` +
		`{name:b,type:[null,{type:record,name:my_x002D_ks._x006C_ong,fields:[{name:a_x0020_b,type:[null,my_x002D_ks.t_],default:null}]}],default:null},` +
		`{name:c,type:[null,my_x002D_ks.cql_decimal],default:null},` +
		`{name:d,type:[null,{type:record,name:my_x002D_ks.Tuple_33abf738,fields:[{name:_0,type:[null,{type:bytes,logicalType:cql_varint}],default:null}]}],default:null}]}`
	schema := must(NewRecord("my-ks.t", table.Columns, true)).Schema()
	if _, err := oracle.Parse(schema); err != nil || terse(schema) != want {
		t.Errorf("got  %s\nwant %s\n%v", terse(schema), want, err)
	}
}

func TestAvroSchemasEvolveBothWays(t *testing.T) {
	var tables []*cql.Table
	for _, version := range [][2]string{
		{"x int", "v int"},
		{"x int", "v int, d decimal, e set<frozen<p>>, u p, w tuple<p, time>"},
		{"x int, y decimal", "a frozen<p>, d decimal, e set<frozen<p>>, u p, w tuple<p, time>"},
		{"z int, y decimal", "m map<duration, p>, w tuple<p, time>"},
	} {
		tables = append(tables, tableOf("CREATE TYPE p ("+version[0]+"); CREATE TABLE t (k int, c frozen<p>, "+version[1]+", PRIMARY KEY (k, c));"))
	}
	for _, o := range []Options{{Name: "a.b", Avro: true}, {Name: "a.b", Avro: true, Change: true}} {
		for i, writer := range tables {
			for j, reader := range tables {
				writerKey, writerValue := must(NewEncoder(writer, o)).Schemas()
				readerKey, readerValue := must(NewEncoder(reader, o)).Schemas()
				for _, pair := range [][2]string{{writerKey, readerKey}, {writerValue, readerValue}} {
					if err := oracle.CheckCompatibility(must(oracle.Parse(pair[0])), must(oracle.Parse(pair[1]))); err != nil {
						t.Errorf("version %d cannot read version %d: %v", j, i, err)
					}
				}
			}
		}
	}
}

func TestEscapedNamesAreLegalAndReversible(t *testing.T) {
	legal, escape := regexp.MustCompile(`^[A-Za-z_]\w*$`), regexp.MustCompile(`_x[0-9A-F]{4,6}_`)
	for _, name := range []string{"1st", "a b", "żółć😀", "a.b", "_x0020_", "_x0020 ", " x0020_", "_x002 ", "__x1F600_"} {
		escaped := codec.AvroName(name)
		back := escape.ReplaceAllStringFunc(escaped, func(match string) string {
			return string(rune(must(strconv.ParseInt(match[2:len(match)-1], 16, 32))))
		})
		if !legal.MatchString(escaped) || back != name {
			t.Errorf("%q became %q, and then %q", name, escaped, back)
		}
	}
	if got := codec.AvroName("pos_x10_Y"); got != "pos_x10_Y" {
		t.Errorf("a legal name became %q", got)
	}
}
