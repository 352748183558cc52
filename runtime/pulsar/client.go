// Package pulsar gives functions their consumer, producer and publisher on Apache Pulsar.
//
// The client library connects, logs in, looks topics up and unpacks messages. Permits,
// acknowledgements and reconnection are done here, since the library's own cannot bound memory in
// bytes or tell which messages came before a handover. docs/design.md lists the uses of
// its insides.
package pulsar

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/prometheus/client_golang/prometheus"

	"cqlflow/functions"
	"cqlflow/runtime/config"
)

const (
	// maxKeepAlive makes the library give up a silent connection no later than a broker does.
	maxKeepAlive = 10 * time.Second
	// closeTime bounds a Close that has no context. The library waits out a silent broker.
	closeTime = 2 * time.Second
)

// A Client is a connection to a Pulsar cluster. Close its consumers and producers before it.
type Client struct {
	cfg     *config.Config
	log     *slog.Logger
	library pulsar.Client
	logs    *logSink
	auth    pulsar.Authentication // nil for none
}

// Connect logs in. It fails at once if the broker, or its certificate, is refused or refuses us, and
// waits for a broker that is down.
func Connect(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Client, error) {
	c := &Client{cfg: cfg, log: log, logs: newLogSink(log, &cfg.Pulsar.Auth)}
	var err error
	if c.auth, err = c.authentication(ctx); err != nil {
		return nil, err
	}
	p := cfg.Pulsar
	keepAlive := maxKeepAlive
	if p.KeepAliveInterval > 0 {
		keepAlive = min(keepAlive, p.KeepAliveInterval)
	}
	c.library, err = pulsar.NewClient(pulsar.ClientOptions{
		URL: p.ServiceURL, ListenerName: p.ListenerName, TLSConfig: p.TLS, Authentication: c.auth,
		OperationTimeout: p.OperationTimeout, ConnectionTimeout: p.ConnectionTimeout, KeepAliveInterval: keepAlive,
		Logger: libraryLogger{sink: c.logs}, Description: "cqlflow",
		MetricsRegisterer: prometheus.NewRegistry(), MetricsCardinality: pulsar.MetricsCardinalityNone,
	})
	if err != nil {
		return nil, fmt.Errorf("pulsar.serviceUrl: %w", err)
	}
	if err := c.retry(ctx, "cannot reach Pulsar", isRefusal, func() error { return c.greet(ctx) }); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	within(ctx, c.library.Close)
}

// retry waits out every failure of attempt that is not permanent.
func (c *Client) retry(ctx context.Context, problem string, permanent func(error) bool, attempt func() error) error {
	return c.cfg.Sink.Retry.Do(ctx, attempt, func(err error) bool {
		if permanent(err) {
			return false
		}
		c.log.Warn(problem+"; will retry", "error", err)
		return true
	})
}

func (c *Client) operationTimeout() time.Duration {
	if timeout := c.cfg.Pulsar.OperationTimeout; timeout > 0 {
		return timeout
	}
	return 30 * time.Second
}

// says reports whether err holds one of the texts. The library passes on a broker's error only as text.
func says(err error, texts ...string) bool {
	for _, text := range texts {
		if err != nil && strings.Contains(err.Error(), text) {
			return true
		}
	}
	return false
}

// isRejected reports whether the broker understood a request about a topic and turned it down.
func isRejected(err error) bool {
	return isMissing(err) || says(err, "AuthorizationError", "InvalidTopicName", "NotAllowedError", "ConsumerBusy",
		"IncompatibleSchema", "TopicTerminated", "Code: 401", "Code: 403")
}

func isMissing(err error) bool {
	return says(err, "TopicNotFound", "SubscriptionNotFound", "Namespace not found", "Namespace does not exist", "Code: 404")
}

// await makes a call of the library, which takes no context, and gives up on it when ctx ends. If
// the call then succeeds after all, its result goes to discard, unless that is nil.
func await[T any](ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result)
	go func() {
		value, err := call()
		select {
		case results <- result{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-results:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// within waits for call to return or ctx to end.
func within(ctx context.Context, call func()) {
	_, _ = await(ctx, func() (struct{}, error) { call(); return struct{}{}, nil }, nil)
}

var (
	_ functions.Consumer = (*consumer)(nil)
	_ functions.Producer = (*producer)(nil)
)
