package cassandra

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gocql/gocql"

	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

func parseType(t *testing.T, text string) *cql.Type {
	parsed, err := cql.ParseType(text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestBindSpellsTuplesOut(t *testing.T) {
	text := cql.Column{Type: parseType(t, "text")}
	plain := &mapping.Statement{CQL: "DELETE FROM t WHERE k = ?", Variables: []cql.Column{text}}
	tuples := &mapping.Statement{
		CQL:       "UPDATE t SET q = '?', a =:a, b = ? WHERE k = ?",
		Variables: []cql.Column{{Type: parseType(t, "tuple<text, tuple<text, text>>")}, text, text},
	}
	bound := func(s *mapping.Statement, cells ...cql.Cell) mapping.Bound {
		return mapping.Bound{Statement: s, Cells: cells}
	}
	cell := func(data string) cql.Cell { return cql.Cell{Data: []byte(data)} }
	const null, empty = "\xff\xff\xff\xff", "\x00\x00\x00\x00"

	b := new(binder)
	err := b.bindAll([]mapping.Bound{
		bound(plain, cell("1")),
		bound(tuples, cell("\x00\x00\x00\x01x\x00\x00\x00\x08"+null+empty), cql.Cell{Unset: true}, cell("2")),
		bound(tuples, cell(empty+null), cql.Cell{}, cell("3")),
		bound(tuples, cql.Cell{}, cell(""), cell("4")),
		bound(plain, cell("5")),
		bound(plain, cell("6")),
	}, new(generation))
	var got []string
	for _, entry := range b.entries {
		line := entry.Stmt + " <-"
		for _, arg := range entry.Args {
			switch value, set := arg.(*encoded); {
			case !set:
				line += " unset"
			case value.data == nil:
				line += " null"
			default:
				line += fmt.Sprintf(" %q", value.data)
			}
		}
		got = append(got, line)
	}
	want := []string{
		`DELETE /*0*/ FROM t WHERE k = ? <- "1"`,
		`UPDATE /*0*/ t SET q = '?', a = (?,(?,?)) , b = ? WHERE k = ? <- "x" null "" unset "2"`,
		`UPDATE /*0*/ t SET q = '?', a = (?,null) , b = ? WHERE k = ? <- "" null "3"`,
		`UPDATE /*0*/ t SET q = '?', a = null , b = ? WHERE k = ? <- "" "4"`,
		`DELETE /*0*/ FROM t WHERE k = ? <- "5"`,
		`DELETE /*0*/ FROM t WHERE k = ? <- "6"`,
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and\n%q\nwant\n%q", err, got, want)
	}
}

func TestAValueIsSentOnlyToItsOwnType(t *testing.T) {
	native := func(id gocql.Type) gocql.NativeType { return gocql.NewNativeType(protocolVersion, id, "") }
	mapOf := func(key, elem gocql.Type) gocql.TypeInfo {
		return gocql.CollectionType{NativeType: native(gocql.TypeMap), Key: native(key), Elem: native(elem)}
	}
	for _, c := range []struct {
		encodedFor string
		server     gocql.TypeInfo
		fits       bool
	}{
		{"text", native(gocql.TypeVarchar), true},
		{"bigint", native(gocql.TypeCounter), true},
		{"bigint", native(gocql.TypeDouble), false},
		{"vector<float, 2>", native(gocql.TypeCustom), true},
		{"blob", native(gocql.TypeCustom), false},
		{"map<int, text>", mapOf(gocql.TypeInt, gocql.TypeVarchar), true},
		{"map<int, text>", mapOf(gocql.TypeFloat, gocql.TypeVarchar), false},
		{"map<int, text>", mapOf(gocql.TypeInt, gocql.TypeBlob), false},
	} {
		_, err := (&encoded{[]byte{1}, parseType(t, c.encodedFor)}).MarshalCQL(c.server)
		if (err == nil) != c.fits || err != nil && outcome(err) != sink.Stale {
			t.Errorf("%s for %v: %v", c.encodedFor, c.server, err)
		}
	}
}

type serverError struct {
	code    int
	message string
}

func (e serverError) Code() int       { return e.code }
func (e serverError) Message() string { return e.message }
func (e serverError) Error() string   { return e.message }

func TestOutcomes(t *testing.T) {
	invalid := func(message string) error { return serverError{gocql.ErrCodeInvalid, message} }
	code := func(code int) error { return serverError{code, fmt.Sprint("code ", code)} }
	for want, errs := range map[sink.Outcome][]error{
		sink.Uncertain: {
			gocql.ErrTimeoutNoResponse, gocql.ErrConnectionClosed, io.EOF, context.Canceled,
			code(gocql.ErrCodeWriteTimeout), code(gocql.ErrCodeWriteFailure), code(gocql.ErrCodeServer),
		},
		sink.NotApplied: {
			fmt.Errorf("no node: %w", gocql.ErrNoConnections), gocql.ErrNoStreams, gocql.ErrSessionClosed,
			code(gocql.ErrCodeUnavailable), code(gocql.ErrCodeOverloaded), code(gocql.ErrCodeBootstrapping), code(gocql.ErrCodeUnauthorized),
			invalid("Guardrail write_consistency_levels violated"), invalid("Guardrail replica_disk_usage violated"),
			invalid("Guardrail user_timestamps violated: User provided timestamps (USING TIMESTAMP) is not allowed"),
			invalid("Write request failed because disk usage exceeds failure threshold"),
		},
		sink.Stale: {
			invalid("keyspace ks does not exist"), invalid("table t does not exist"), invalid("unconfigured table t"),
			invalid("Undefined column name v in table ks.t"), errTypeChanged, errors.New("gocql: expected 3 values send got 2"),
		},
		sink.Refused: {
			gocql.ErrFrameTooBig, code(gocql.ErrCodeSyntax), invalid("Key may not be empty"),
			invalid("Rejected an oversized mutation (5242935/4194304) for keyspace: ks. Top keys are: t.disk usage"),
			invalid("Request is too big: length 17825859 exceeds maximum allowed length 16777216."),
			invalid("Invalid value 'table t does not exist'"),
		},
		sink.NoListRead: {invalid("Guardrail read_before_write_list_operations violated")},
	} {
		for _, err := range errs {
			if failure, ok := errors.AsType[*sink.Failure](classify(err)); !ok || failure.Outcome != want || !errors.Is(failure, err) {
				t.Errorf("%v gave %#v, want outcome %d", err, failure, want)
			}
		}
	}
}

func TestALargeWriteThatFailsNamesTheServersLimit(t *testing.T) {
	for _, c := range []struct {
		code, size int
		named      bool
	}{
		{gocql.ErrCodeWriteFailure, 17 << 20, true},
		{gocql.ErrCodeWriteFailure, 1 << 10, false},
		{gocql.ErrCodeWriteTimeout, 17 << 20, false},
	} {
		row := mapping.Bound{Cells: []cql.Cell{{Data: make([]byte, c.size)}}}
		err := explainOversize(classify(serverError{c.code, "failed"}), []mapping.Bound{row})
		failure, ok := errors.AsType[*sink.Failure](err)
		if !ok || failure.Outcome != sink.Uncertain || strings.Contains(err.Error(), "max_mutation_size_in_kb") != c.named {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestLevels(t *testing.T) {
	for _, c := range [][3]string{ // the table's level, the file's serial level, and what is sent
		{"LOCAL_ONE", "SERIAL", "LOCAL_ONE SERIAL"},
		{"ANY", "LOCAL_SERIAL", "ANY LOCAL_SERIAL"},
		{"SERIAL", "LOCAL_SERIAL", "QUORUM SERIAL"},
		{"LOCAL_SERIAL", "SERIAL", "LOCAL_QUORUM LOCAL_SERIAL"},
	} {
		var cluster Cluster
		cluster.settings.SerialConsistency = c[1]
		if level, serial := cluster.levels(c[0]); level.String()+" "+serial.String() != c[2] {
			t.Errorf("%v gave %v and %v", c, level, serial)
		}
	}
}
