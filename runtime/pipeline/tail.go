package pipeline

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"time"

	"cqlflow/functions"
	"cqlflow/functions/source"
	"cqlflow/runtime/config"
)

// TailOptions says what Tail prints, and until when.
type TailOptions struct {
	FromNow, DDL bool
	UntilIdle    time.Duration
}

// Tail opens a source, in place of Open, and prints its messages as JSON lines. It changes nothing.
func (p *Pipeline) Tail(ctx context.Context, problems config.Problems, out io.Writer, o TailOptions) error {
	s := p.Config.Source
	if !s.Reads {
		return &InvalidError{config.Problems{p.Config.Problem("cdc.role", "is merger, which has no log to print; add --set cdc.role=reader", false)}}
	}
	p.capture.peek, s.FailoverPolicy, s.Dedup = true, "BACKLOG", "none"
	if o.FromNow {
		s.FailoverPolicy = "NONE"
	}
	if !o.DDL {
		s.DDLTopic = ""
	}
	makePrintable(&s.Discovered)
	for i := range s.Named {
		makePrintable(&s.Named[i].Capture)
	}
	if err := p.Open(ctx, problems); err != nil {
		return err
	}
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	defer p.sourceStopped()
	options := p.sourceOptions(o.UntilIdle)
	options.Publisher = printer{lines}
	return p.followLog(ctx, options)
}

func makePrintable(c *source.Capture) {
	if c.Format == "avro" { // the limit was not meant for JSON, which is longer
		c.Format, c.MaxMessageBytes = "json", math.MaxInt32
	}
}

// A printer is a publisher whose topics are their names.
type printer struct{ lines *json.Encoder }

func (printer) Topic(_ context.Context, spec functions.TopicSpec) (functions.Topic, error) {
	return spec.Name, nil
}

func (printer) Close(context.Context) {}

func (p printer) Publish(_ context.Context, messages []functions.Outgoing, done func(error)) error {
	for _, m := range messages {
		line := struct {
			Topic   any               `json:"topic"`
			Key     any               `json:"key"`
			Value   any               `json:"value"`
			Headers map[string]string `json:"headers"`
		}{m.Topic, asSample(m.Key), asSample(m.Value), map[string]string{}}
		for _, h := range m.Headers {
			line.Headers[h.Name] = string(h.Value)
		}
		if err := p.lines.Encode(line); err != nil {
			return err
		}
	}
	done(nil)
	return nil
}

// asSample is the reverse of payload.
func asSample(data []byte) any {
	switch {
	case data == nil:
		return nil
	case json.Valid(data) && data[0] == '{':
		return json.RawMessage(data)
	default:
		return string(data)
	}
}
