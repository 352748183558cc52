package cassandra

import (
	"errors"
	"strings"
	"testing"

	"cqlflow/functions/sink"
)

func TestDress(t *testing.T) {
	const batch = "BEGIN /*0*/ BATCH DELETE FROM t WHERE k = ?; APPLY"
	for statement, want := range map[string]string{
		"INSERT INTO t (k) VALUES (?)":                          "INSERT /*0*/ INTO t (k) VALUES (?)",
		"-- why\n /* so */ update\"T\" SET v = ';' ; // done":   `update /*0*/ "T" SET v = ';'`,
		"DELETE\r\n\tFROM t;":                                   "DELETE /*0*/ FROM t",
		"BEGIN BATCH DELETE FROM t WHERE k = ?; APPLY BATCH;":   batch + " BATCH",
		"BEGIN BATCH DELETE FROM t WHERE k = ?; APPLY\nbatch":   batch + "\n BATCH",
		"BEGIN BATCH DELETE FROM t WHERE k = ?; APPLY/**/BATCH": batch + "/**/ BATCH",
	} {
		if got, err := new(generation).dress(statement); got != want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", statement, got, err, want)
		}
	}
}

// The driver would execute these when asked to prepare them.
func TestDressRefusesWhatIsNoWrite(t *testing.T) {
	for _, statement := range []string{"", ";", "INSERT;", "TRUNCATE t", "DROP TABLE t", "/* INSERT */ USE ks", "SELECT * FROM t", "BEGIN TRANSACTION", "INSERT 'open"} {
		text, err := new(generation).dress(statement)
		if failure, ok := errors.AsType[*sink.Failure](err); !ok || failure.Outcome != sink.Refused {
			t.Errorf("%q gave %q, %v", statement, text, err)
		}
	}
}

func TestGenerations(t *testing.T) {
	var texts statementTexts
	prepare := func(statement, mark string) {
		t.Helper()
		if text, err := texts.forPreparing(statement); err != nil || !strings.Contains(text, mark) {
			t.Errorf("got %q, %v; want %s", text, err, mark)
		}
	}
	prepare("DELETE FROM a", "/*0*/")
	prepare("DELETE FROM b", "/*0*/")
	prepare("DELETE FROM a", "/*1*/")
	failed := texts.generation()
	for range 3 { // requests that fail together
		texts.forget(failed)
	}
	prepare("DELETE FROM c", "/*2*/")
}
