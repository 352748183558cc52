package sink

import (
	"context"
	"testing"

	"cqlflow/codec/cql"
	"cqlflow/mapping"
)

// A changingSchema lists a table that it cannot yet prepare a statement for.
type changingSchema struct{ Schema }

func (changingSchema) Prepare(context.Context, *cql.Table, string) (*mapping.Prepared, error) {
	return nil, failure(Stale, "Undefined column name note")
}

func TestASchemaChangeUnderWayIsNoFaultOfTheMapping(t *testing.T) {
	db := newFakeCassandra(1)
	d := newDestination(Target{Spec: mapping.Spec{Keyspace: "ks", Table: db.tables[0].Name, Mapping: "auto", TTL: -1}})
	if problems, err := d.load(t.Context(), changingSchema{db}); err == nil || !isOutage(err) || len(problems) > 0 {
		t.Errorf("during the change: got %v and the error %v, want an outage", problems, err)
	}
	if problems, err := d.load(t.Context(), db); err != nil || d.ready() != nil {
		t.Errorf("after it: got %v and the error %v", problems, err)
	}
}
