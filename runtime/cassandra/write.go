package cassandra

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

// emptyProbeTime bounds IsEmpty, whose answer only saves work.
const emptyProbeTime = 2 * time.Second

// use calls the driver, and says what became of a call that failed.
func (c *Cluster) use(ctx context.Context, call func(*session) error) error {
	s := c.current.Load()
	err := call(s)
	if errors.Is(err, gocql.ErrNoConnections) {
		err = fmt.Errorf("no node of datacenter %s can be reached (%w)", s.datacenter, err)
		if why := c.reopen(ctx, s); why != nil {
			err = fmt.Errorf("%w: %s", err, why.Error())
		}
	}
	return classify(err)
}

// Replicas returns the set of local nodes that hold a partition.
func (c *Cluster) Replicas(keyspace string, partitionKey []byte) any {
	ring := c.current.Load().router.view.Load().ring
	how, known := c.replication.Load(keyspace)
	if ring == nil || !known || len(partitionKey) == 0 {
		return nil
	}
	if set := ring.replicas(how.(*replication), murmur3Token(partitionKey)); set != nil {
		return set
	}
	return nil
}

// IsEmpty asks for any one row.
func (c *Cluster) IsEmpty(ctx context.Context, table *cql.Table, consistency string) bool {
	ctx, cancel := context.WithTimeout(ctx, emptyProbeTime)
	defer cancel()
	level, _ := c.levels(consistency)
	if level == gocql.Any {
		level = gocql.LocalOne
	}
	query := fmt.Sprintf("SELECT %s FROM %s LIMIT 1", cql.QuoteName(table.Columns[0].Name), table)
	rows := c.current.Load().Query(query).Consistency(level).WithContext(ctx).Iter()
	return rows.NumRows() == 0 && !rows.WillSwitchPage() && rows.Close() == nil
}

// levels reads a consistency level. A serial one is only for the condition of a write, so the write
// itself gets the matching quorum.
func (c *Cluster) levels(consistency string) (gocql.Consistency, gocql.SerialConsistency) {
	switch {
	case consistency == "SERIAL":
		return gocql.Quorum, gocql.Serial
	case consistency == "LOCAL_SERIAL":
		return gocql.LocalQuorum, gocql.LocalSerial
	case c.settings.SerialConsistency == "LOCAL_SERIAL":
		return gocql.ParseConsistency(consistency), gocql.LocalSerial
	default:
		return gocql.ParseConsistency(consistency), gocql.Serial
	}
}

// Execute sends a request to one of its replicas. The driver does not retry it.
func (c *Cluster) Execute(ctx context.Context, r *sink.Request) error {
	b := binders.Get().(*binder)
	defer b.release()
	texts := c.texts.generation()
	if err := b.bindAll(r.Statements, texts); err != nil {
		return err
	}
	level, serial := c.levels(r.Consistency)
	err := c.use(ctx, func(s *session) error {
		ctx := routed(ctx, r.Replicas)
		if len(b.entries) == 1 {
			query := s.Query(b.entries[0].Stmt, b.entries[0].Args...).WithContext(ctx)
			return query.Consistency(level).SerialConsistency(serial).WithTimestamp(r.Time).Exec()
		}
		batch := s.NewBatch(gocql.UnloggedBatch).WithContext(ctx).WithTimestamp(r.Time)
		if r.Statements[0].Statement.Counter {
			batch.Type = gocql.CounterBatch
		}
		batch.Entries, batch.Cons = b.entries, level
		return s.ExecuteBatch(batch)
	})
	if err != nil && isTypeChange(err) {
		c.texts.forget(texts)
	}
	return explainOversize(err, r.Statements)
}

// explainOversize names a likely cause of a large write's failure. Cassandra 4.0 answers a mutation past
// its limit as it does a replica's passing fault, so the outcome must stay one that is tried again.
func explainOversize(err error, statements []mapping.Bound) error {
	const large = 512 << 10 // half of the smallest commit log segment
	if !hasCode(err, gocql.ErrCodeWriteFailure) {
		return err
	}
	size := 0
	for _, bound := range statements {
		for _, cell := range bound.Cells {
			size += len(cell.Data)
		}
	}
	if size < large {
		return err
	}
	return fmt.Errorf("%w; the write has %d KiB, and Cassandra 4.0 fails so for as long as that is over its "+
		"max_mutation_size_in_kb, by default half of commitlog_segment_size_in_mb", err, size>>10)
}

// An encoded value is passed to the driver as it is.
type encoded struct {
	data []byte
	of   *cql.Type
}

func (v *encoded) MarshalCQL(info gocql.TypeInfo) ([]byte, error) {
	if !fits(v.of, info) {
		return nil, errTypeChanged
	}
	return v.data, nil
}

// A binder is the storage for one request's arguments. Entries point into args, and args into values.
// If a slice grows, what points into it keeps the old array, which is as good.
type binder struct {
	entries []gocql.BatchEntry
	args    []any
	values  []encoded
	shape   []byte
}

var binders = sync.Pool{New: func() any { return new(binder) }}

func (b *binder) release() {
	clear(b.entries)
	clear(b.args)
	clear(b.values)
	b.entries, b.args, b.values = b.entries[:0], b.args[:0], b.values[:0]
	binders.Put(b)
}

func (b *binder) bindAll(statements []mapping.Bound, texts *generation) error {
	var text string
	var plain *mapping.Statement // whose text that is, if it has no tuples
	for _, bound := range statements {
		start := len(b.args)
		b.bind(bound)
		if bound.Statement != plain {
			var err error
			if text, err = texts.text(bound.Statement, b.shape); err != nil {
				return err
			}
			if plain = nil; len(b.shape) == 0 {
				plain = bound.Statement
			}
		}
		b.entries = append(b.entries, gocql.BatchEntry{Stmt: text, Args: b.args[start:]})
	}
	return nil
}

func (b *binder) bind(bound mapping.Bound) {
	b.shape = b.shape[:0]
	for i, cell := range bound.Cells {
		switch t := bound.Statement.Variables[i].Type; {
		case t.Kind == cql.Tuple:
			b.addTuple(cell.Data, t)
			b.shape = append(b.shape, ';')
		case cell.Unset:
			b.args = append(b.args, gocql.UnsetValue)
		default:
			b.add(cell.Data, t)
		}
	}
}

func (b *binder) add(data []byte, t *cql.Type) {
	b.values = append(b.values, encoded{data, t})
	b.args = append(b.args, &b.values[len(b.values)-1])
}

// addTuple binds a tuple member by member. Each is a length, negative for null, and that many bytes.
func (b *binder) addTuple(data []byte, t *cql.Type) {
	if data == nil {
		b.shape = append(b.shape, "null"...)
		return
	}
	separator := byte('(')
	for _, memberType := range t.Elems {
		b.shape, separator = append(b.shape, separator), ','
		var member []byte
		length := int32(binary.BigEndian.Uint32(data))
		if data = data[4:]; length >= 0 {
			member, data = data[:length], data[length:]
		}
		if memberType.Kind == cql.Tuple {
			b.addTuple(member, memberType)
		} else {
			b.shape = append(b.shape, '?')
			b.add(member, memberType)
		}
	}
	b.shape = append(b.shape, ')')
}
