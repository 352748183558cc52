package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"time"

	"github.com/gocql/gocql"
)

// A database is the test's own way to a keyspace, which statements call $ks. It is not safe for concurrent use.
type database struct {
	node     *node
	keyspace string
	session  *gocql.Session
}

// use runs a statement once, on a new session if the last one failed.
func (d *database) use(ctx context.Context, statement string, run func(*gocql.Query) error) (err error) {
	if d.session == nil {
		cluster := gocql.NewCluster(d.node.address.Load().(string))
		cluster.Consistency, cluster.ProtoVersion, cluster.NumConns = gocql.One, 4, 1
		cluster.Timeout, cluster.ConnectTimeout = time.Minute, 10*time.Second
		cluster.Events.DisableSchemaEvents, cluster.Logger = true, log.New(io.Discard, "", 0)
		if d.session, err = cluster.CreateSession(); err != nil {
			return err
		}
	}
	err = run(d.session.Query(strings.ReplaceAll(statement, "$ks", d.keyspace)).WithContext(ctx))
	if err == nil {
		return nil
	}
	if _, answered := errors.AsType[gocql.RequestError](err); !answered {
		d.close()
	}
	return fmt.Errorf("%s: %w", statement, err)
}

func (d *database) close() {
	if d.session != nil {
		go d.session.Close() // which can take long while the node is away
		d.session = nil
	}
}

// exec runs each statement until it succeeds.
func (d *database) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := persist(ctx, func() error { return d.use(ctx, statement, (*gocql.Query).Exec) }); err != nil {
			return err
		}
	}
	return nil
}

// read returns what the server itself prints for SELECT JSON and the rest of a query.
func (d *database) read(ctx context.Context, query string, key []string) (rows table, err error) {
	err = persist(ctx, func() error {
		rows = table{}
		return d.use(ctx, "SELECT JSON "+query, func(q *gocql.Query) error {
			iter := q.NoSkipMetadata().PageSize(1000).Iter()
			for text := ""; iter.Scan(&text); {
				r, err := decodeRow(text)
				if err != nil {
					return errors.Join(err, iter.Close())
				}
				rows[keyOf(r, key...)] = r
			}
			return iter.Close()
		})
	})
	return rows, err
}

func decodeRow(text string) (r row, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&r)
	return r, err
}

// holds says whether a table is seen to have all of some partitions.
func (d *database) holds(ctx context.Context, name string, owners ...string) bool {
	var count int
	err := d.use(ctx, "SELECT count(*) FROM $ks."+name+" WHERE owner IN ?", func(q *gocql.Query) error {
		return q.Bind(owners).Scan(&count)
	})
	return err == nil && count == len(owners)
}

func schema() []string {
	const journal = " (owner text, id int, step int, n bigint, PRIMARY KEY (owner, id, step))"
	rows := " (owner text, id int, step int, n bigint, tags set<text>, attrs map<text, int>, items list<int>, place frozen<place>, grown growing, "
	for step := range longestLife {
		rows += fmt.Sprintf("seen%d int, ", step)
	}
	rows += "PRIMARY KEY (owner, id))"
	const create, logged = "CREATE TABLE IF NOT EXISTS $ks.", " WITH cdc = true"
	return []string{
		"CREATE KEYSPACE IF NOT EXISTS $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TYPE IF NOT EXISTS $ks.place (city text)", "CREATE TYPE IF NOT EXISTS $ks.growing (first int)",
		create + "rows" + rows + logged, create + "rows_copy" + rows,
		create + "journal" + journal + logged, create + "journal_copy" + journal,
	}
}
