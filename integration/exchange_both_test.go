package integration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cqlflow/functions"
)

func TestExchangeHandsOverWithItsWindow(t *testing.T) {
	for _, partitions := range []int{1, 3} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			publishOnBoth(t, func(p *publishRig) {
				r := newExchangeRig(p, partitions)
				r.prepare()
				r.emit(0, 300) // before any merger has run
				time.Sleep(2 * time.Millisecond)
				since := time.Now()
				r.emit(300, 2000)

				one := r.join()
				merged := r.receive(one, 2000)
				r.wantValues("before the first record", r.earlier(one, &merged[0], time.Time{}), nil)
				exchangeAck(one, merged)
				all, recent := map[int32][]string{}, map[int32][]string{}
				for i := range merged {
					m := &merged[i]
					if all[m.Partition] = append(all[m.Partition], string(m.Value.Data)); exchangeNumber(m) >= 300 {
						recent[m.Partition] = append(recent[m.Partition], string(m.Value.Data))
					}
				}
				if len(all) != partitions || len(merged) != 2000 {
					r.Fatalf("got %d records in %d partitions", len(merged), len(all))
				}
				middle := slices.IndexFunc(merged, func(m functions.Record) bool { return exchangeNumber(&m) == 1001 })
				before := all[merged[middle].Partition]
				r.wantValues("inside a batch", r.earlier(one, &merged[middle], time.Time{}), before[:slices.Index(before, "1001")])
				var later []string
				r.must(one.(functions.Lookahead).Later(r.context(), &merged[middle], func(value []byte) { later = append(later, string(value)) }))
				r.wantValues("up to the end", later[max(0, slices.Index(later, "1001")):], before[slices.Index(before, "1001"):])
				r.must(r.leave(one))

				r.emit(2000, 2100)
				two := r.join()
				next := r.receive(two, 100)
				r.wantValues("after the handover", slices.Sorted(slices.Values(exchangeValues(next))), pulsarNumbers(2000, 2100))
				for i := range next {
					if first := &next[i]; all[first.Partition] != nil {
						r.wantValues("the whole window", r.earlier(two, first, since.Add(-time.Hour)), all[first.Partition])
						r.wantValues("a shorter window", r.earlier(two, first, since), recent[first.Partition])
						r.wantValues("a window to come", r.earlier(two, first, since.Add(time.Hour)), nil)
						delete(all, first.Partition)
					}
				}
			})
		})
	}
}

func TestExchangeSharesPartitionsBetweenMergers(t *testing.T) {
	publishOnBoth(t, func(p *publishRig) {
		r := newExchangeRig(p, 2)
		r.prepare()
		mergers, emitted := []functions.Exchange{r.join(), r.join()}, 0
		held, seen := map[*functions.Assignment]int{}, map[string]bool{}
		r.until("each merger has a partition, and nothing is missing", func() bool {
			if len(seen) == emitted {
				r.emit(emitted, emitted+20)
				emitted += 20
			}
			for i, x := range mergers {
				for _, record := range r.poll(x) {
					held[record.Assignment], seen[string(record.Value.Data)] = i, true
					x.Ack(record.Assignment, record.Receipt)
				}
			}
			var counts [2]int
			for a, i := range held {
				if a.Revoking() {
					a.End()
				} else if a.Held(time.Now()) {
					counts[i]++
				}
			}
			return counts == [2]int{1, 1} && len(seen) == emitted
		})
	})
}

func TestExchangeCarriesLargeRecordsInOrder(t *testing.T) {
	publishOnBoth(t, func(p *publishRig) {
		r := newExchangeRig(p, 1)
		r.prepare()
		large := make([]byte, 17<<20)
		_, _ = rand.NewChaCha8([32]byte{7}).Read(large)
		values := []string{"\x00\xff", string(large), "b", string(large[:3<<20]), "c"}
		var messages []functions.Outgoing
		for _, value := range values {
			messages = append(messages, publishText(r.topic, "\xfe", value))
		}
		r.must(r.send(r.events, messages...))
		x := r.join()
		records := r.receive(x, len(values))
		r.wantValues("received", exchangeValues(records), values)
		r.wantValues("earlier", r.earlier(x, &records[4], time.Time{}), values[:4])
		r.wantValues("earlier than a large one", r.earlier(x, &records[1], time.Time{}), values[:1])
	})
}

func TestExchangeIsPreparedByManyAtOnce(t *testing.T) {
	publishOnBoth(t, func(p *publishRig) {
		r := newExchangeRig(p, 3)
		failures := make([]error, 3)
		var racers sync.WaitGroup
		for i := range failures {
			host, ctx := r.host(), r.context()
			racers.Go(func() {
				if _, failures[i] = host.PrepareExchange(ctx, r.spec); failures[i] != nil {
					return
				}
				x, err := host.JoinExchange(ctx, r.spec)
				if err == nil {
					_, err = x.Publisher().Topic(ctx, functions.TopicSpec{Name: r.name, Create: true, Partitions: 2})
					err = errors.Join(err, r.leave(x))
				}
				failures[i] = err
			})
		}
		racers.Wait()
		r.must(errors.Join(failures...))
		r.prepare()
		r.emit(0, 50)
		partitions := map[int32]bool{}
		for _, record := range r.receive(r.join(), 50) {
			partitions[record.Partition] = true
		}
		if len(partitions) != 3 {
			r.Errorf("the records came in %d partitions, want 3", len(partitions))
		}
	})
}

func TestExchangeFollowsFromNow(t *testing.T) {
	publishOnBoth(t, func(p *publishRig) {
		r := newExchangeRig(p, 1)
		r.spec.Group = ""
		host := r.prepare()
		r.must(r.send(r.events, publishText(r.topic, "k", "old")))
		ctx, stop := context.WithCancel(r.context())
		values, ended := make(chan string, 1000), make(chan error, 1)
		go func() { ended <- host.Follow(ctx, r.spec.Topic.Name, func(value []byte) { values <- string(value) }) }()
		r.until("a heartbeat is seen", func() bool {
			r.must(r.send(r.events, publishText(r.topic, "k", "new")))
			return len(values) > 0
		})
		if stop(); <-values != "new" {
			r.Error("a record from before was visited")
		}
		if err := <-ended; !errors.Is(err, context.Canceled) {
			r.Errorf("Follow ended with %v", err)
		}
	})
}

func TestExchangeIsNotCreatedUnlessAllowed(t *testing.T) {
	publishOnBoth(t, func(p *publishRig) {
		r := newExchangeRig(p, 1)
		r.spec.Topic.Create = false
		_, err := r.host().PrepareExchange(r.context(), r.spec)
		r.wantError(err, "cdc.createTopics")
	})
}

func TestExchangeWarnsOfAKafkaTopicThatKeepsTooLittle(t *testing.T) {
	r := newExchangeRig(publishOnKafka(t), 1)
	r.kafka.create(r.spec.Topic.Name, 1, map[string]*string{"cleanup.policy": new("compact,delete"), "retention.ms": new("60000")})
	warnings, err := r.host().PrepareExchange(r.context(), r.spec)
	r.must(err)
	for _, want := range []string{"cleanup.policy to delete", "retention.ms to at least 600000", "max.message.bytes"} {
		if !strings.Contains(strings.Join(warnings, "\n"), want) {
			t.Errorf("no warning says %q: %q", want, warnings)
		}
	}
}
