package integration

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/integration/servers"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
)

// A tailRig reads one node's log with nothing but the tailer.
type tailRig struct {
	testing.TB
	server  *servers.Cassandra
	db      *gocql.Session
	node    *cassandra.Node
	options cdclog.Options
	log     *cdclog.Log
}

func tailSettings(server *servers.Cassandra) config.Cassandra {
	return config.Cassandra{ContactPoints: []string{server.Address}, ConnectionsPerNode: 1,
		RequestTimeout: time.Minute, ConnectTimeout: time.Minute}
}

// newTailRig makes a keyspace, and captures all of it.
func newTailRig(t testing.TB, server *servers.Cassandra, keyspace string) *tailRig {
	r := &tailRig{TB: t, server: server}
	r.connect()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	r.node = cassandra.NewNode(tailSettings(server), logger)
	r.options = cdclog.Options{
		Directory: filepath.Join(server.Dir, "data", "cdc_raw"), StateDirectory: t.TempDir(), Node: r.node, Log: logger,
		Wants: func(k, _ string) bool { return k == keyspace },
		Retry: functions.Retry{InitialInterval: 100 * time.Millisecond, MaxInterval: time.Second, MaxRetries: -1},
	}
	t.Cleanup(func() {
		r.close()
		r.node.Close()
	})
	r.exec("CREATE KEYSPACE " + keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	return r
}

func (r *tailRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *tailRig) connect() {
	cluster := gocql.NewCluster(r.server.Address)
	cluster.Consistency, cluster.ProtoVersion, cluster.NumConns = gocql.One, 4, 1
	cluster.Timeout, cluster.ConnectTimeout = time.Minute, time.Minute
	cluster.Events.DisableSchemaEvents, cluster.Logger = true, log.New(io.Discard, "", 0)
	db, err := cluster.CreateSession()
	r.must(err)
	r.Cleanup(db.Close)
	r.db = db
}

func (r *tailRig) exec(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		if err := r.db.Query(statement).Exec(); err != nil {
			r.Fatalf("%s: %v", statement, err)
		}
	}
}

func (r *tailRig) open() {
	r.Helper()
	var err error
	r.log, err = cdclog.Open(r.Context(), r.options)
	r.must(err)
}

func (r *tailRig) close() {
	if r.log != nil {
		r.must(r.log.Close())
		r.log = nil
	}
}

// read returns and commits the next n pieces of DDL and rows, as text.
func (r *tailRig) read(n int) (lines []string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	for len(lines) < n {
		entry, err := r.log.Next(ctx)
		if err != nil {
			r.Fatalf("%v, after:\n%s", err, strings.Join(lines, "\n"))
		}
		for _, ddl := range entry.DDL {
			lines = append(lines, ddl.Op+" "+ddl.Table.Name)
		}
		for _, update := range entry.Updates {
			lines = append(lines, r.describe(update))
		}
		r.log.Commit(entry.Position)
	}
	return lines
}

func (r *tailRig) want(lines ...string) {
	r.Helper()
	if got, want := strings.Join(r.read(len(lines)), "\n"), strings.Join(lines, "\n"); got != want {
		r.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

func (r *tailRig) describe(u commitlog.Update) string {
	line := fmt.Sprintf("%s %s", u.Table.Name, r.literal(u.Table.Columns[0].Type, u.Key))
	for _, row := range u.Rows {
		for _, cell := range row.Cells {
			column := u.Table.Columns[cell.Column]
			line += " " + column.Name + "=" + r.literal(column.Type, cell.Value)
		}
	}
	return line
}

func (r *tailRig) literal(t *cql.Type, data []byte) string {
	text, err := cql.AppendLiteral(nil, t, data)
	r.must(err)
	return string(text)
}

// table returns a table's present definition.
func (r *tailRig) table(keyspace, name string) *commitlog.Table {
	snapshot, err := r.node.Schema(r.Context())
	r.must(err)
	for _, schema := range snapshot.Keyspaces {
		for _, row := range schema.Tables {
			if schema.Keyspace == keyspace && row.Name == name {
				table, err := schema.Table(row)
				r.must(err)
				return table
			}
		}
	}
	r.Fatalf("there is no table %s.%s", keyspace, name)
	return nil
}
