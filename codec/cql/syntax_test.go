package cql

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestTypesPrintAsCassandraDoes(t *testing.T) {
	for text, want := range map[string]string{
		"empty":                         "'" + marshalPackage + "EmptyType'",
		"VARCHAR":                       "text",
		"Map< text,frozen<SET<int>> >":  "map<text, frozen<set<int>>>",
		"frozen<list<list<addr>>>":      "frozen<list<frozen<list<frozen<addr>>>>>",
		"tuple<int, list<int>>":         "frozen<tuple<int, frozen<list<int>>>>",
		"vector<list<int>,3>":           "vector<frozen<list<int>>, 3>",
		`shop."addr"`:                   "addr",
		"'" + marshalPackage + "Point'": "'" + marshalPackage + "Point'",
	} {
		if got := typeOf(text).String(); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]bool{"list<int>": true, "addr": true, "frozen<addr>": false, "tuple<int>": false, "vector<int, 1>": false, "int": false} {
		if typeOf(text).MultiCell() != want {
			t.Errorf("MultiCell of %s is not %v", text, want)
		}
	}
}

func TestBadTypes(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "expected a type",
		"integer":                    "unknown type integer",
		`"int"`:                      "unknown type int",
		"map<int>":                   "a key type and a value type",
		"list<int":                   `expected ">"`,
		"int int":                    "expected the end",
		"vector<float>":              "dimension",
		"vector<float, 0>":           "dimension",
		strings.Repeat("list<", 500): "nested more than 100",
	} {
		if _, err := ParseType(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s gave %v, want %s", text, err, want)
		}
	}
}

func TestParseClass(t *testing.T) {
	for class, want := range map[string]string{
		"@VectorType(@FloatType , 3)":                                                     "vector<float, 3>",
		"@ReversedType(@DurationType)":                                                    "duration",
		"@FrozenType(@MapType(@UTF8Type,@TupleType(@LongType)))":                          "frozen<map<text, tuple<bigint>>>",
		"@VectorType(@UserType(ks,61646472,737472656574:@UTF8Type,5a6970:@Int32Type), 2)": "vector<addr, 2>",
	} {
		got, err := ParseClass(strings.ReplaceAll(class, "@", marshalPackage))
		if err != nil || !reflect.DeepEqual(got, typeOf(want)) {
			t.Errorf("%s gave %v, %v; want %s", class, got, err, want)
		}
	}
	for _, class := range []string{"", "ListType", "ListType(Int32Type", "ListType(Int32Type)x", "VectorType(FloatType,x)", "UserType(ks,zz,61:Int32Type)"} {
		if got, err := ParseClass(class); err == nil {
			t.Errorf("%q gave %v", class, got)
		}
	}
}

func TestQuoteName(t *testing.T) {
	for name, want := range map[string]string{
		"a_1": "a_1", "key": "key", "order": `"order"`, "Zip": `"Zip"`, "1a": `"1a"`, "_a": `"_a"`, `a"b`: `"a""b"`, "é": `"é"`, "": `""`,
	} {
		if got := QuoteName(name); got != want {
			t.Errorf("%q gave %s, want %s", name, got, want)
		}
	}
}

func TestTokenize(t *testing.T) {
	got, err := Tokenize("Ab \"c\"\"d\" -- x\r\n'e''' /* \n */ $$;$$ 1.5e-3<= // y")
	want := []Token{
		{TokenWord, "Ab", 0, 2, 1}, {TokenQuotedName, `c"d`, 3, 9, 1}, {TokenString, "e'", 16, 21, 2},
		{TokenString, ";", 30, 35, 3}, {TokenNumber, "1.5e-3", 36, 42, 3}, {TokenSymbol, "<", 42, 43, 3}, {TokenSymbol, "=", 43, 44, 3},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, opener := range []string{"'", `"`, "/*", "$$"} {
		if _, err := Tokenize("a\n" + opener + "b"); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%s gave %v", opener, err)
		}
	}
}

func TestMarkers(t *testing.T) {
	for statement, want := range map[string]string{
		`VALUES (:Id, ?, :"Qty") USING TTL :ttl`:    `id=:Id =? Qty=:"Qty" ttl=:ttl`,
		`SET a = ':no ?' /* :no */ WHERE "b?" = :b`: `b=:b`,
		`{a:b, 'c':true, 1:null, (1,2):x, f():y}`:   ``,
		`{:k::v, a: :b, ?:?}`:                       `k=:k v=:v b=:b =? =?`,
		`{a:{:x, :y}, b:[:z], c:(int):w}`:           `x=:x y=:y z=:z w=:w`,
		`{(int):k : 1}`:                             `k=:k`,
	} {
		var got []string
		for _, m := range builtIn(Markers(statement)) {
			got = append(got, fmt.Sprintf("%s=%s", m.Name, statement[m.Start:m.End]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %v, want %s", statement, got, want)
		}
	}
}
