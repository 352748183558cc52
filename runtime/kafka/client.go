// Package kafka reads and writes Kafka topics for a function.
package kafka

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"cqlflow/runtime/config"
	"cqlflow/runtime/kafka/registry"
)

// attemptTimeout bounds one attempt at a request, so that an outage is noticed and logged.
const attemptTimeout = 10 * time.Second

// A Client is a checked connection to a Kafka cluster.
type Client struct {
	cfg *config.Config
	log *slog.Logger
	// sparse is log for what recurs while a fault lasts.
	sparse *sparseLog
	// control has the consumer's login, and carries its requests other than joins and fetches.
	control *kgo.Client
}

// Connect checks the logins to the brokers and the schema registries. It waits for those that are
// down, and fails at once if one refuses the configuration.
func Connect(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Client, error) {
	c := &Client{cfg: cfg, log: log, sparse: newSparseLog(log)}
	logins := []config.KafkaClient{cfg.Kafka.Consumer}
	if cfg.DeadLetterTopic != "" || cfg.Source != nil {
		logins = append(logins, cfg.Kafka.Producer, cfg.Kafka.Admin)
	}
	for _, login := range logins {
		if err := c.retry(ctx, func(ctx context.Context) error { return checkLogin(ctx, login) }); err != nil {
			return nil, err
		}
	}
	for _, converter := range []config.Converter{cfg.Kafka.Key, cfg.Kafka.Value} {
		if !usesRegistry(converter) {
			continue
		}
		if err := registry.Check(ctx, converter.Registry, cfg.Sink.Retry, log); err != nil {
			return nil, err
		}
	}
	var err error
	if c.control, err = c.open(cfg.Kafka.Consumer); err != nil {
		return nil, err
	}
	return c, nil
}

// Close releases the connections. Consumers must be closed first.
func (c *Client) Close() { c.control.Close() }

func (c *Client) open(login config.KafkaClient, options ...kgo.Opt) (*kgo.Client, error) {
	return newClient(login, append(options, kgo.WithLogger(clientLog{c.sparse}))...)
}

func newClient(login config.KafkaClient, options ...kgo.Opt) (*kgo.Client, error) {
	const metadataMinAge = 250 * time.Millisecond
	common := []kgo.Opt{
		kgo.SeedBrokers(login.Brokers...),
		kgo.ClientID(login.ClientID),
		kgo.RequestTimeoutOverhead(clamp(login.RequestTimeout, time.Second, 15*time.Minute)),
		kgo.MetadataMinAge(metadataMinAge),
		kgo.MetadataMaxAge(clamp(login.MetadataMaxAge, time.Second, time.Hour)),
		kgo.DisableClientMetrics(),
		kgo.AlwaysRetryEOF(), // checkLogin tells a wrong protocol from a broker going down
	}
	if login.TLS != nil {
		common = append(common, kgo.DialTLSConfig(login.TLS))
	}
	user, password := login.Username, string(login.Password)
	switch login.SASLMechanism {
	case "":
	case "PLAIN":
		common = append(common, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	case "SCRAM-SHA-256":
		common = append(common, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		common = append(common, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	default:
		return nil, permanentf("the SASL mechanism %q is not supported", login.SASLMechanism)
	}
	client, err := kgo.NewClient(append(common, options...)...)
	if err != nil {
		return nil, permanentf("the Kafka settings are not valid: %w", err)
	}
	return client, nil
}

// retry repeats attempt through an outage.
func (c *Client) retry(ctx context.Context, attempt func(context.Context) error) error {
	failed := false
	err := c.cfg.Sink.Retry.Do(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		return attempt(ctx)
	}, func(err error) bool {
		if isPermanent(err) {
			return false
		}
		failed = true
		c.sparse.warn("Kafka is unavailable; waiting for it", "error", err)
		return true
	})
	switch {
	case err == nil && failed:
		c.log.Info("Kafka is available again")
	case err != nil && ctx.Err() == nil && !isPermanent(err):
		return gaveUp(err)
	}
	return err
}

// gaveUp does not wrap err, which may be the timeout of one attempt: callers would take that for
// the end of their own context.
func gaveUp(err error) error {
	return permanentf("gave up on Kafka after retry.maxRetries attempts: %s", err.Error())
}

func clamp[T ~int | ~int64](value, low, high T) T { return max(low, min(value, high)) }
