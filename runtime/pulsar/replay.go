package pulsar

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

const (
	// replayPoll is how long a replay waits for messages before asking whether there are any more.
	replayPoll = 200 * time.Millisecond
	// quietPolls is how often it must be told that there are none. The broker's backlog is an estimate.
	quietPolls = 5
)

// A replay reads one partition after another, each with a cursor that the broker does not store.
type replay struct {
	client *Client
	wanted delivery.Inputs

	found   []delivery.Topic
	visited map[string]delivery.Position // the last entry, by partition
}

// NewReplay returns a reader of the named topics, or with none of the sink's inputs.
func (c *Client) NewReplay(names ...string) (_ functions.Replay, err error) {
	r := &replay{client: c, visited: map[string]delivery.Position{}}
	if len(names) == 0 {
		r.wanted, err = parseInputs(c.cfg)
	}
	for _, name := range names {
		t, err := delivery.ParseTopic(name)
		if err != nil {
			return nil, err
		}
		r.wanted.Named = append(r.wanted.Named, t)
	}
	return r, err
}

// Advance implements functions.Replay.
func (r *replay) Advance(ctx context.Context, visit func(*functions.Record) error) error {
	if err := r.client.retry(ctx, "cannot look up Pulsar topics", isRejected, func() error { return r.find(ctx) }); err != nil {
		return err
	}
	for _, t := range r.found {
		for done := false; !done; {
			var err error
			if done, err = r.read(ctx, t, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replay) find(ctx context.Context) error {
	matcher := consumer{client: r.client, inputs: delivery.Inputs{Pattern: r.wanted.Pattern, DeadLetters: r.wanted.DeadLetters}}
	found, err := matcher.discover(ctx)
	if err != nil {
		return err
	}
	for _, t := range r.wanted.Named {
		partitions, err := r.client.existingPartitions(ctx, t)
		if err != nil {
			return err
		}
		found = append(found, partitions...)
	}
	for _, t := range found {
		if !slices.Contains(r.found, t) {
			r.found = append(r.found, t)
		}
	}
	return nil
}

// read goes on with one partition. It is not done if the broker was lost, and with it the cursor.
func (r *replay) read(ctx context.Context, t delivery.Topic, visit func(*functions.Record) error) (done bool, err error) {
	after, resumed := r.visited[t.Name]
	if !resumed {
		after = delivery.Position{Ledger: -1, Entry: -1}
	}
	reader, err := r.open(ctx, t, after)
	defer reader.abandon()
	if err != nil {
		return false, err
	}
	last, err := reader.lastEntry(ctx)
	if err != nil {
		return false, r.pause(ctx, t, err)
	}
	var assignment *functions.Assignment
	for at, quiet := after, 0; last.Entry >= 0 && at.Before(last); {
		wait, cancel := context.WithTimeout(ctx, replayPoll)
		records, err := reader.Receive(wait)
		cancel()
		switch {
		case err == nil:
			quiet = 0
		case ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) || wait.Err() == nil:
			return false, err
		case reader.CaughtUp(ctx):
			if quiet++; quiet == quietPolls {
				return true, nil
			}
		}
		for i := range records {
			record := &records[i]
			if assignment != nil && record.Assignment != assignment {
				return false, nil
			}
			assignment, at = record.Assignment, delivery.Position{Ledger: record.ID.Ledger, Entry: record.ID.Entry}
			if !after.Before(at) {
				continue
			}
			r.visited[t.Name] = at // entries come whole
			if err := visit(record); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func (r *replay) pause(ctx context.Context, t delivery.Topic, cause error) error {
	if ctx.Err() == nil {
		r.client.log.Warn("cannot find the end of a Pulsar topic; will retry", "topic", t.Name, "error", cause)
	}
	functions.Sleep(ctx, time.Second)
	return ctx.Err()
}

// open starts at an entry, or just after it. The caller abandons the reader, even after an error.
func (r *replay) open(ctx context.Context, t delivery.Topic, from delivery.Position) (*consumer, error) {
	// A namespace can demand that a role's cursors begin with its name, as the sink's then does.
	name := cmp.Or(r.client.cfg.Pulsar.Subscription, "cqlflow") + "-replay-" + rand.Text()[:10]
	reader := r.client.newConsumer(name, pulsar.Exclusive, delivery.Options{Ordered: true, Peek: true})
	reader.options.SubscriptionMode, reader.options.StartMessageIDInclusive = pulsar.NonDurable, true
	// The library offers a starting place only to its Reader, which cannot bound its prefetch in bytes.
	start := private(reflect.ValueOf(&reader.options), "startMessageID")
	start.Set(reflect.New(start.Type().Elem()))
	private(start, "messageID").Set(reflect.ValueOf(pulsar.NewMessageID(from.Ledger, from.Entry, -1, -1)))
	return reader, reader.start(ctx, []delivery.Topic{t}, pulsar.SubscriptionPositionEarliest)
}

// lastEntry asks a consumer of one partition where that ends.
func (c *consumer) lastEntry(ctx context.Context) (delivery.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, c.client.operationTimeout())
	defer cancel()
	readers, _ := c.snapshot()
	for _, r := range readers {
		if s := r.session.Load(); s != nil {
			cursor, err := s.link.cursor(ctx)
			return cursor.Last, err
		}
	}
	return delivery.Position{}, delivery.ErrLost
}

// Topics implements functions.Replay.
func (r *replay) Topics() (names []string) {
	for _, t := range r.found {
		names = append(names, t.Short)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// storageStats is part of the admin API's account of a partition.
type storageStats struct {
	EntriesAddedCounter int64 // since a broker last loaded the topic
	NumberOfEntries     int64
	LastConfirmedEntry  string // ledger:entry
}

func (s storageStats) provesLoss() bool {
	hadEntries := s.LastConfirmedEntry != "" && !strings.HasSuffix(s.LastConfirmedEntry, ":-1")
	return s.NumberOfEntries < s.EntriesAddedCounter || s.NumberOfEntries == 0 && hadEntries
}

// Losses implements functions.Replay.
func (r *replay) Losses(ctx context.Context) (losses []functions.Loss, _ error) {
	for _, t := range r.wanted.Named {
		if !slices.ContainsFunc(r.found, func(p delivery.Topic) bool { return p.Base == t.Base }) {
			losses = append(losses, functions.Loss{Topic: t.Short, Reason: fmt.Sprintf("the topic %s does not exist", t.Short)})
		}
	}
	api := r.client.newAdmin()
	var failure error // after which the admin API is left alone
	for _, t := range r.found {
		var stats storageStats
		if failure == nil {
			failure = api.call(ctx, http.MethodGet, "persistent/"+t.Namespace+"/"+url.PathEscape(path.Base(t.Name))+"/internalStats", "", &stats)
		}
		loss := functions.Loss{Topic: t.Short, Reason: fmt.Sprintf("Pulsar deletes acknowledged messages unless a retention "+
			"policy keeps them, and cannot tell whether it has deleted any of %s", t.Short)}
		if stats.provesLoss() {
			loss.Kind, loss.Reason = functions.Trimmed, "Pulsar has deleted the oldest messages of "+t.Short
		}
		if !slices.Contains(losses, loss) {
			losses = append(losses, loss)
		}
	}
	if failure != nil {
		r.client.log.Debug("cannot ask Pulsar whether it has deleted messages", "error", failure)
	}
	return losses, ctx.Err()
}
