package relay

import (
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

func newTable(schema string) *commitlog.Table {
	tables, err := cql.ParseSchema(schema)
	if err != nil {
		panic(err)
	}
	return commitlog.NewTable(commitlog.TableID{7}, tables[0], nil)
}

func samples() []*Record {
	t := newTable(`CREATE TYPE ks.place (city text, zip int);
		CREATE TABLE ks.t (p int, c text, l list<frozen<tuple<int, blob>>>, m map<int, frozen<place>>, s text STATIC, u place,
		v vector<float, 2>, PRIMARY KEY (p, c));`)
	t.FirstKeyNames = []string{"p", "was"}
	event := func(e change.Event) change.Event {
		e.Table, e.PartitionKey, e.ID = t.Table, []byte{0, 0, 0, 1}, change.ID{byte(e.Op), 9}
		if e.Key == nil {
			e.Key = [][]byte{e.PartitionKey, nil}
		}
		return e
	}
	return []*Record{
		{Kind: Changes, Table: t, Events: []change.Event{
			event(change.Event{
				Op: change.Update, Time: -5, TTL: 60, ExpiresAt: 1 << 32, Key: [][]byte{{0, 0, 0, 1}, {}},
				Set: []change.Cell{{Column: 4, Data: []byte{}}, {Column: 6}}, Add: []change.Cell{{Column: 3, Data: []byte{1}}},
				Remove: []change.Cell{{Column: 3, Data: []byte{2}}}, Unread: []int{2},
			}),
			event(change.Event{Op: change.DeleteRange, Time: 1 << 60, End: change.Bound{Values: [][]byte{{'x'}}, Inclusive: true}}),
		}},
		{Kind: Snapshot, Table: t, Scanned: time.UnixMicro(1718000000000001), Events: []change.Event{event(change.Event{Op: change.Snapshot})}},
		{Kind: DDL, Table: t, Op: "alter", CQL: "CREATE TABLE", Reader: "node", Time: 3},
	}
}

func TestRecordsSurvive(t *testing.T) {
	var decoder Decoder
	var first *commitlog.Table
	for _, want := range samples() {
		data := new(Encoder).Append(nil, want)
		got, err := decoder.Decode(data)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v, want %+v", got, err, want)
		}
		if first == nil {
			first = got.Table
		}
		if got.Table != first {
			t.Error("one definition gave two tables")
		}
		if ids := AppendIDs(nil, data); want.Kind == Changes != slices.Equal(ids, []change.ID{{1, 9}, {3, 9}}) {
			t.Errorf("a record of kind %d has the ids %v", want.Kind, ids)
		}
		for length := range len(data) {
			if _, err := decoder.Decode(data[:length]); err == nil {
				t.Errorf("the first %d of %d bytes passed for a record", length, len(data))
			}
		}
	}
}

// The bytes are spelt out from docs/source-cluster.md. Topics hold such records, so they must open for ever.
func TestVersion1(t *testing.T) {
	stored, _ := hex.DecodeString("0101" + "01" + "aa000000000000000000000000000000" + // version, kind and ids
		"22" + "07000000000000000000000000000000" + "026b73" + "0174" + "02" + "0170010c00" + "0176000e00" + "00" + // ks.t (p int, v text)
		"0500000001" + // the partition key
		"00" + "14" + "00" + "00" + "010500000001" + "0101036869" + "00" + "00" + "00") // an insert at 10 of v = 'hi'
	table, key := newTable("CREATE TABLE ks.t (p int PRIMARY KEY, v text);"), []byte{0, 0, 0, 1}
	want := &Record{Kind: Changes, Table: table, Events: []change.Event{{
		Op: change.Insert, Table: table.Table, ID: change.ID{0xaa}, Time: 10, PartitionKey: key, Key: [][]byte{key},
		Set: []change.Cell{{Column: 1, Data: []byte("hi")}},
	}}}
	if got, err := new(Decoder).Decode(stored); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; today it would be %x", got, err, new(Encoder).Append(nil, want))
	}
	stored[0]++
	if _, err := new(Decoder).Decode(stored); !errors.Is(err, ErrNewer) {
		t.Errorf("a newer record gave %v", err)
	}
	if _, err := new(Decoder).Decode([]byte(`{"id": 1}`)); !errors.Is(err, errNotOurs) {
		t.Errorf("JSON gave %v", err)
	}
}

func TestHeartbeat(t *testing.T) {
	want := Heartbeat{HostID: "id", Host: "db-1"}
	if got, ok := DecodeHeartbeat([]byte("\x01\x04\x02id\x04db-1")); !ok || got != want || string(want.Append(nil)) != "\x01\x04\x02id\x04db-1" {
		t.Errorf("got %v, %t", got, ok)
	}
}

func FuzzDecode(f *testing.F) {
	for _, r := range samples() {
		f.Add(new(Encoder).Append(nil, r))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		AppendIDs(nil, data)
		if r, err := new(Decoder).Decode(data); err == nil {
			if again, err := new(Decoder).Decode(new(Encoder).Append(nil, r)); err != nil || !reflect.DeepEqual(again, r) {
				t.Errorf("%+v came back as %+v, %v", r, again, err)
			}
		}
	})
}
