package integration

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pipeline"
)

// An exchangeRig is an events topic beside a publishRig's topic, which is where mergers publish.
type exchangeRig struct {
	*publishRig
	spec   functions.ExchangeSpec
	events functions.Publisher
	topic  functions.Topic
}

func newExchangeRig(r *publishRig, partitions int) *exchangeRig {
	if r.kafka != nil {
		r.sets = append(r.sets, "kafka.heartbeat.interval.ms=200")
	}
	r.Cleanup(func() {
		if r.Failed() {
			r.Log(r.logged())
		}
	})
	return &exchangeRig{publishRig: r, spec: functions.ExchangeSpec{
		Topic: functions.TopicSpec{Name: r.name + "-events", Create: true, Partitions: partitions},
		Group: r.name + "-merge", Retention: 10 * time.Minute,
	}}
}

// host connects as another process would.
func (r *exchangeRig) host(sets ...string) pipeline.Client {
	r.Helper()
	const file = "cdc: {directory: /raw, stateDirectory: /state, include: a}\nretry: {initialInterval: 100ms, maxInterval: 500ms}"
	cfg, problems := config.Parse("exchange.yaml", []byte(file), config.Options{Sets: slices.Concat(r.sets, sets)})
	if len(problems) > 0 {
		r.Fatal(problems)
	}
	p := &pipeline.Pipeline{Config: cfg, Log: slog.New(slog.NewTextHandler(r, nil))}
	client, err := p.ConnectBroker(r.context())
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

// prepare makes the exchange, and the publisher that emit uses.
func (r *exchangeRig) prepare() pipeline.Client {
	r.Helper()
	host := r.host()
	warnings, err := host.PrepareExchange(r.context(), r.spec)
	if r.must(err); len(warnings) > 0 {
		r.Fatalf("a new exchange drew the warnings %q", warnings)
	}
	r.events, err = host.NewEventsPublisher(r.context())
	r.must(err)
	r.Cleanup(func() { r.events.Close(r.Context()) })
	r.topic, err = r.events.Topic(r.context(), r.spec.Topic)
	r.must(err)
	return host
}

// emit publishes the numbers from first up to end, each under a key of its own.
func (r *exchangeRig) emit(first, end int) {
	r.Helper()
	var messages []functions.Outgoing
	for _, text := range pulsarNumbers(first, end) {
		messages = append(messages, publishText(r.topic, text, text))
	}
	r.must(r.send(r.events, messages...))
}

func (r *exchangeRig) join(sets ...string) functions.Exchange {
	r.Helper()
	x, err := r.host(sets...).JoinExchange(r.context(), r.spec)
	r.must(err)
	r.Cleanup(func() { _ = r.leave(x) })
	return x
}

func (r *exchangeRig) leave(x functions.Exchange) error {
	ctx, cancel := context.WithTimeout(context.Background(), publishPatience)
	defer cancel()
	x.Publisher().Close(ctx)
	return x.Close(ctx)
}

// receive returns at least so many records.
func (r *exchangeRig) receive(x functions.Exchange, count int) (records []functions.Record) {
	r.Helper()
	for ctx := r.context(); len(records) < count; {
		more, err := x.Receive(ctx)
		r.must(err)
		records = append(records, more...)
	}
	return records
}

// poll returns the records that come within a moment.
func (r *exchangeRig) poll(x functions.Exchange) []functions.Record {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.context(), 50*time.Millisecond)
	defer cancel()
	records, err := x.Receive(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		r.must(err)
	}
	return records
}

func (r *exchangeRig) earlier(x functions.Exchange, first *functions.Record, since time.Time) (values []string) {
	r.Helper()
	r.must(x.Earlier(r.context(), first, since, func(value []byte, _ time.Time) { values = append(values, string(value)) }))
	return values
}

func (r *exchangeRig) wantValues(what string, got, want []string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Fatalf("%s: got %d values, want %d\n got %.300s\nwant %.300s", what, len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
	}
}

func exchangeValues(records []functions.Record) (values []string) {
	for i := range records {
		values = append(values, string(records[i].Value.Data))
	}
	return values
}

func exchangeNumber(r *functions.Record) int {
	n, _ := strconv.Atoi(string(r.Value.Data))
	return n
}

func exchangeAck(x functions.Exchange, records []functions.Record) {
	for i := range records {
		x.Ack(records[i].Assignment, records[i].Receipt)
	}
}
