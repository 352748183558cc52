package servers

import (
	"context"
	"os"
	"testing"
)

// PrivateCassandra starts a node that is removed when the test ends.
func PrivateCassandra(t testing.TB, o Options) *Cassandra {
	t.Helper()
	return private(t, StartCassandra, o)
}

// PrivateKafka starts a broker that is removed when the test ends.
func PrivateKafka(t testing.TB, o Options) *Kafka {
	t.Helper()
	return private(t, StartKafka, o)
}

// PrivatePulsar starts a broker that is removed when the test ends.
func PrivatePulsar(t testing.TB, o Options) *Pulsar {
	t.Helper()
	return private(t, StartPulsar, o)
}

// RestartableCassandra returns a node that the test may stop, kill and start, but not move. It is the shared node
// if that is the harness's own, so the test must not be parallel; it is running again when the test ends.
func RestartableCassandra(t testing.TB) *Cassandra {
	t.Helper()
	return restartable(t, cassandraVariable, SharedCassandra, StartCassandra)
}

// RestartableKafka is as RestartableCassandra.
func RestartableKafka(t testing.TB) *Kafka {
	t.Helper()
	return restartable(t, kafkaVariable, SharedKafka, StartKafka)
}

// RestartablePulsar is as RestartableCassandra.
func RestartablePulsar(t testing.TB) *Pulsar {
	t.Helper()
	return restartable(t, pulsarVariable, SharedPulsar, StartPulsar)
}

type anyServer interface {
	Start(context.Context) error
	Close() error
	Log() string
}

func private[S anyServer](t testing.TB, start func(context.Context, Options) (S, error), o Options) S {
	t.Helper()
	skipIfShort(t)
	server, err := start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		logIfFailed(t, server)
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func restartable[S anyServer](t testing.TB, variable string, share func(testing.TB) S, start func(context.Context, Options) (S, error)) S {
	t.Helper()
	if os.Getenv(variable) != "" {
		return private(t, start, Options{})
	}
	server := share(t)
	t.Cleanup(func() {
		logIfFailed(t, server)
		if err := server.Start(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return server
}

func logIfFailed(t testing.TB, server anyServer) {
	if t.Failed() {
		t.Logf("%T: %s", server, summarizeLog(server.Log()))
	}
}
