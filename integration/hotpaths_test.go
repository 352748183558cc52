package integration

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/integration/servers"
	"cqlflow/mapping"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar"
)

// These paths are mostly the client libraries' work, so they need a real server. Its time is in ns/op.

func BenchmarkExecuteBatchOfTen(b *testing.B) {
	node := servers.SharedCassandra(b)
	j := newJob(b, onPulsar, node)
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, note text)")
	cluster, err := cassandra.Connect(b.Context(), config.Cassandra{
		ContactPoints: []string{node.Address}, ConnectionsPerNode: 1, RequestTimeout: time.Minute, ConnectTimeout: time.Minute,
	}, slog.New(slog.DiscardHandler))
	check(b, err)
	defer cluster.Close()
	insert := &mapping.Statement{CQL: j.expand("INSERT INTO $ks.t (id, note) VALUES (?, ?)")}
	prepared, err := cluster.Prepare(b.Context(), nil, insert.CQL)
	check(b, err)
	insert.Variables = prepared.Variables
	request := &sink.Request{Consistency: "LOCAL_ONE", Time: time.Now().UnixMicro()}
	for id := range uint32(10) {
		cells := []cql.Cell{{Data: binary.BigEndian.AppendUint32(nil, id)}, {Data: []byte(strings.Repeat("x", 200))}}
		request.Statements = append(request.Statements, mapping.Bound{Statement: insert, Cells: cells})
	}
	b.ReportAllocs()
	for b.Loop() {
		check(b, cluster.Execute(b.Context(), request))
	}
	if rows := j.rows("id FROM $ks.t"); len(rows) != len(request.Statements) {
		b.Errorf("the table has %v", rows)
	}
}

func BenchmarkPublishHundredToPulsar(b *testing.B) {
	server := servers.SharedPulsar(b)
	for _, batching := range []bool{false, true} {
		b.Run(fmt.Sprint("batching=", batching), func(b *testing.B) {
			cfg := pulsarConfig(server.ServiceURL)
			cfg.Pulsar.AdminURL, cfg.Pulsar.Batching = server.AdminURL, batching
			client, err := pulsar.Connect(b.Context(), cfg, slog.New(slog.DiscardHandler))
			check(b, err)
			defer client.Close()
			publisher, err := client.NewPublisher(b.Context())
			check(b, err)
			defer publisher.Close(b.Context())
			topic, err := publisher.Topic(b.Context(), functions.TopicSpec{Name: fmt.Sprint("bench", time.Now().UnixNano()), Create: true, Partitions: 1})
			check(b, err)
			messages := make([]functions.Outgoing, 100)
			for i := range messages {
				messages[i] = publishText(topic, fmt.Sprint(i), strings.Repeat("x", 350))
				for _, name := range []string{"op", "table", "rowVersion", "eventId"} {
					messages[i].Headers = append(messages[i].Headers, mapping.Header{Name: name, Value: []byte("0123456789abcdef")})
				}
			}
			var unanswered sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N { // as b.Loop would stop the clock before the last receipts
				unanswered.Add(1)
				check(b, publisher.Publish(b.Context(), messages, func(err error) {
					if err != nil {
						b.Error(err)
					}
					unanswered.Done()
				}))
			}
			unanswered.Wait()
		})
	}
}
