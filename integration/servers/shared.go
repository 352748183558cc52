package servers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"
)

var (
	sharedCassandra, secureCassandra shared[*Cassandra]
	sharedKafka, secureKafka         shared[*Kafka]
	sharedPulsar, securePulsar       shared[*Pulsar]
	sharedPKI                        shared[*PKI]
)

// Main runs the tests, removes the shared servers and returns the exit code. Call it from TestMain.
func Main(m *testing.M) int {
	code := m.Run()
	err := errors.Join(StopSecure(), sharedCassandra.close(), sharedKafka.close(), sharedPulsar.close(), sharedPKI.close())
	if err != nil {
		fmt.Fprintln(os.Stderr, "removing the test servers:", err)
		return max(code, 1)
	}
	return code
}

// SharedCassandra returns the node that tests share: $CQLFLOW_TEST_CASSANDRA, or else one started on first use.
func SharedCassandra(t testing.TB) *Cassandra {
	t.Helper()
	return sharedCassandra.get(t, func(ctx context.Context) (*Cassandra, error) {
		if address := os.Getenv(cassandraVariable); address != "" {
			node := &Cassandra{Address: address}
			node.Dir = os.Getenv(cassandraVariable + "_DIR")
			return node, nil
		}
		return StartCassandra(ctx, Options{})
	})
}

// SharedKafka returns the broker that tests share: $CQLFLOW_TEST_KAFKA, or else one started on first use.
func SharedKafka(t testing.TB) *Kafka {
	t.Helper()
	return sharedKafka.get(t, func(ctx context.Context) (*Kafka, error) {
		if address := os.Getenv(kafkaVariable); address != "" {
			return &Kafka{Address: address}, nil
		}
		return StartKafka(ctx, Options{})
	})
}

// SharedPulsar returns the broker that tests share: $CQLFLOW_TEST_PULSAR with $CQLFLOW_TEST_PULSAR_ADMIN, or else
// one started on first use.
func SharedPulsar(t testing.TB) *Pulsar {
	t.Helper()
	return sharedPulsar.get(t, func(ctx context.Context) (*Pulsar, error) {
		service, admin := os.Getenv(pulsarVariable), os.Getenv(pulsarAdminVariable)
		switch {
		case service == "" && admin == "":
			return StartPulsar(ctx, Options{})
		case service == "" || admin == "":
			return nil, fmt.Errorf("set both %s and %s, or neither", pulsarVariable, pulsarAdminVariable)
		}
		return &Pulsar{ServiceURL: service, AdminURL: admin}, nil
	})
}

const (
	cassandraVariable   = "CQLFLOW_TEST_CASSANDRA"
	kafkaVariable       = "CQLFLOW_TEST_KAFKA"
	pulsarVariable      = "CQLFLOW_TEST_PULSAR"
	pulsarAdminVariable = "CQLFLOW_TEST_PULSAR_ADMIN"
)

// SharedPKI returns the certificates of the secure servers.
func SharedPKI(t testing.TB) *PKI {
	t.Helper()
	return sharedPKI.get(t, func(context.Context) (*PKI, error) { return NewPKI() })
}

// SecureCassandra returns a shared node that demands TLS, a client certificate and a password, and checks permissions.
// It has CDC off.
func SecureCassandra(t testing.TB) *Cassandra {
	t.Helper()
	return secure(t, &secureCassandra, func(ctx context.Context, o Options) (*Cassandra, error) {
		o.Config = []string{"cdc_enabled: false"}
		return StartCassandra(ctx, o)
	})
}

// SecureKafka returns a shared broker with TLS and SASL listeners.
func SecureKafka(t testing.TB) *Kafka {
	t.Helper()
	return secure(t, &secureKafka, StartKafka)
}

// SecurePulsar returns a shared broker that demands a token or a client certificate. It has no functions worker.
func SecurePulsar(t testing.TB) *Pulsar {
	t.Helper()
	return secure(t, &securePulsar, StartPulsar)
}

func secure[S io.Closer](t testing.TB, s *shared[S], start func(context.Context, Options) (S, error)) S {
	t.Helper()
	options := Options{PKI: SharedPKI(t), Heap: "512m", QuickStart: true}
	return s.get(t, func(ctx context.Context) (S, error) { return start(ctx, options) })
}

// StopSecure removes the secure servers, to free their memory. Call it when no running test holds one; a later test
// gets a new one.
func StopSecure() error {
	return errors.Join(secureCassandra.close(), secureKafka.close(), securePulsar.close())
}

// shared is made on first use. A failure is remembered, so that every test does not wait to see it again.
type shared[T io.Closer] struct {
	mu    sync.Mutex
	tried bool
	value T
	err   error
}

func (s *shared[T]) get(t testing.TB, create func(context.Context) (T, error)) T {
	t.Helper()
	skipIfShort(t)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.tried {
		s.value, s.err = create(context.Background())
		s.tried = true
	}
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.value
}

func (s *shared[T]) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.tried || s.err != nil {
		return nil
	}
	s.tried = false
	return s.value.Close()
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real server")
	}
}
