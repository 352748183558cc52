package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
	"cqlflow/functions"
	"cqlflow/runtime/config"
	"cqlflow/runtime/kafka/registry"
)

// Headers of a dead letter.
const (
	eventTimeHeader = "cqlflow-event-time" // in milliseconds, or 0 for none
	topicHeader     = "cqlflow-topic"
)

var formatSchemas = map[string]codec.Schema{
	"auto":     json.Detect,
	"bytes":    nil,
	"string":   json.Text,
	"json":     json.Document,
	"envelope": json.Envelope,
	"registry": nil,
	"boolean":  primitive.Bool,
	"int16":    primitive.Int16,
	"int32":    primitive.Int32,
	"int64":    primitive.Int64,
	"float32":  primitive.Float32,
	"float64":  primitive.Float64,
}

// A decoder takes keys and values out of their framing and gives them their schemas. It is not
// safe for concurrent use.
type decoder struct {
	key, value  converter
	deadLetters bool
}

func newDecoder(cfg *config.Config, log *slog.Logger, deadLetters bool) (*decoder, error) {
	key, keyErr := newConverter("key", cfg.Kafka.Key, cfg.Sink.Retry, log)
	value, valueErr := newConverter("value", cfg.Kafka.Value, cfg.Sink.Retry, log)
	return &decoder{key, value, deadLetters}, errors.Join(keyErr, valueErr)
}

// decode waits out an outage of the registry. It fails only if ctx ends or the retries run out.
func (d *decoder) decode(ctx context.Context, r *functions.Record) error {
	topic := r.Topic
	if d.deadLetters {
		if millis, err := strconv.ParseInt(string(lastHeader(r.Headers, eventTimeHeader)), 10, 64); err == nil && millis >= 0 {
			r.EventTime, r.PublishTime = millis, millis
		}
		topic = string(lastHeader(r.Headers, topicHeader))
	}
	if err := d.key.decode(ctx, r, topic, &r.Key); err != nil {
		return err
	}
	return d.value.decode(ctx, r, topic, &r.Value)
}

// A converter decodes either keys or values.
type converter struct {
	part     string // "key" or "value"
	idHeader string // where newer serializers put the schema's id, instead of before the payload
	guessing bool   // no converter was named
	schema   codec.Schema
	registry *registry.Registry // nil unless payloads may be framed
}

func usesRegistry(settings config.Converter) bool {
	return settings.Registry != nil && (settings.Format == "auto" || settings.Format == "registry")
}

func newConverter(part string, settings config.Converter, retry functions.Retry, log *slog.Logger) (converter, error) {
	schema, known := formatSchemas[settings.Format]
	c := converter{part: part, idHeader: "__" + part + "_schema_id", guessing: settings.Format == "auto", schema: schema}
	var err error
	switch {
	case !known:
		err = fmt.Errorf("%s.converter: %q is not a known format", part, settings.Format)
	case usesRegistry(settings):
		c.registry, err = registry.New(settings.Registry, retry, log)
	case settings.Format == "registry":
		err = fmt.Errorf("%s.converter needs a schema registry: set kafka.schema.registry.url", part)
	}
	return c, err
}

func (c *converter) decode(ctx context.Context, r *functions.Record, topic string, payload *codec.Payload) error {
	payload.Schema = c.schema
	if c.registry == nil || payload.Data == nil {
		return nil
	}
	header := lastHeader(r.Headers, c.idHeader)
	if c.guessing && header == nil && !registry.IsFramed(payload.Data) {
		return nil
	}
	unframed, err := c.registry.Unframe(ctx, payload.Data, header)
	if err == nil && c.guessing && header == nil && len(payload.Data) == 8 {
		err = c.ruleOutNumber(ctx, topic, payload.Data)
	}
	switch {
	case err == nil:
		*payload = unframed
	case !errors.As(err, new(registry.Unreadable)):
		return err
	case r.Unreadable != nil:
	case c.guessing:
		r.Unreadable = fmt.Errorf("%s: %w; set %[1]s.converter to say how it is encoded", c.part, err)
	default:
		r.Unreadable = fmt.Errorf("%s: %w", c.part, err)
	}
	return nil
}

// ruleOutNumber guards against a 64-bit integer, which also begins with a zero byte and may go on
// like the id of a real schema. The frame is believed if that schema is registered for this topic.
func (c *converter) ruleOutNumber(ctx context.Context, topic string, data []byte) error {
	registered, err := c.registry.IsUnder(ctx, data, topic+"-"+c.part)
	if err != nil || registered {
		return err
	}
	return registry.Unreadable{Reason: errors.New("these 8 bytes could be a 64-bit integer or a schema registry frame")}
}
