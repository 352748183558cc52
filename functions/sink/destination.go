package sink

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/mapping"
)

// A destination is a Target with its plan for the table as that was last seen.
type destination struct {
	Target
	seed maphash.Seed // of the hashes of its keys

	table *cql.Table
	plan  *mapping.Plan
	unfit error // why plan is nil

	// emptyAt is a time at which the table had no rows, or zero. It is looked for once.
	emptyAt     time.Time
	emptyProbed bool
}

func newDestination(target Target) *destination {
	return &destination{Target: target, seed: maphash.MakeSeed()}
}

// load compiles the plan again if the table has changed. The error is an outage.
func (d *destination) load(ctx context.Context, schema Schema) ([]Problem, error) {
	table, err := schema.Table(ctx, d.Keyspace, d.Table)
	if err != nil && isOutage(err) {
		return nil, err
	}
	if d.plan != nil && reflect.DeepEqual(table, d.table) {
		return nil, nil
	}
	var plan *mapping.Plan
	var found []mapping.Problem
	if err != nil {
		found = []mapping.Problem{{Message: err.Error()}}
	} else if plan, found, err = d.compile(ctx, schema, table); err != nil {
		return nil, err
	}

	var problems []Problem
	var faults []string
	for _, p := range found {
		problems = append(problems, Problem{strings.TrimSuffix(d.Key+"."+p.Setting, "."), p.Message, p.Warning})
		if !p.Warning {
			faults = append(faults, p.Message)
		}
	}
	d.table, d.plan, d.unfit = table, plan, nil
	if len(faults) > 0 {
		d.plan, d.unfit = nil, errors.New(strings.Join(faults, "; "))
	}
	return problems, nil
}

func (d *destination) compile(ctx context.Context, schema Schema, table *cql.Table) (*mapping.Plan, []mapping.Problem, error) {
	var query *mapping.Prepared
	if d.Query != "" {
		var err error
		if query, err = schema.Prepare(ctx, table, d.Query); err != nil {
			problems, err := prepareProblem("query", d.Query, err)
			return nil, problems, err
		}
	}
	plan, problems := mapping.Compile(d.Spec, table, query)
	if plan == nil {
		return nil, problems, nil
	}
	if table.HasCounter() && d.Consistency == "ANY" {
		problems = append(problems, mapping.Problem{
			Setting: "consistencyLevel", Message: "a counter table cannot be written at ANY; use LOCAL_ONE or stronger",
		})
	}
	if plan.Custom() {
		return plan, problems, nil
	}
	for _, statement := range plan.Statements() {
		if _, err := schema.Prepare(ctx, table, statement.CQL); err != nil {
			if outcomeOf(err) == Stale {
				// The statement names only what was just read. A node lists a change a moment before it applies it.
				return nil, nil, &Failure{NotApplied, fmt.Errorf("the schema of %s is changing: %w", d.name(), err)}
			}
			refused, err := prepareProblem("mapping", statement.CQL, err)
			return nil, append(problems, refused...), err
		}
	}
	return plan, problems, nil
}

func prepareProblem(setting, statement string, err error) ([]mapping.Problem, error) {
	if isOutage(err) {
		return nil, err
	}
	return []mapping.Problem{{Setting: setting, Message: fmt.Sprintf("cannot prepare `%s`: %v", statement, err)}}, nil
}

// ready returns the reason, if there is one, that writes must wait for the table to change.
func (d *destination) ready() error {
	if d.unfit != nil {
		return fmt.Errorf("%s no longer fits its table; restore the table, or change the file and restart: %w", d.Key, d.unfit)
	}
	return nil
}

func (d *destination) hash(key []byte) uint64 { return maphash.Bytes(d.seed, key) }

// hasList reports whether the table has a column that doubles if written twice with one time.
func (d *destination) hasList() bool {
	return slices.ContainsFunc(d.table.Columns, func(c cql.Column) bool {
		return c.Type.Kind == cql.List && c.Type.MultiCell()
	})
}

func (d *destination) name() string { return cql.QuoteName(d.Keyspace) + "." + cql.QuoteName(d.Table) }
