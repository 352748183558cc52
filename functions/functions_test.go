package functions

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/mapping"
)

func TestLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		lease := NewLease(start.Add(time.Second))
		a := NewAssignment("t", start, lease)
		time.Sleep(time.Second - 1)
		if !a.Held(time.Now()) || !lease.Renew(start.Add(2*time.Second)) {
			t.Fatal("it lapsed early")
		}
		time.Sleep(time.Second)
		if !a.Held(time.Now()) {
			t.Fatal("it was not renewed")
		}
		time.Sleep(time.Nanosecond)
		if lease.Renew(start.Add(time.Hour)) || a.Held(time.Now()) || a.Held(start) {
			t.Error("a lapsed lease came back")
		}
	})
}

func TestAssignmentIsHeldUntilItEnds(t *testing.T) {
	lease := NewLease(time.Now().Add(time.Hour))
	a, other := NewAssignment("t", time.Time{}, lease), NewAssignment("t", time.Time{}, lease)
	a.Revoke()
	if !a.Revoking() || other.Revoking() || !a.Held(time.Now()) {
		t.Error("revoking must mark one assignment, and leave it held")
	}
	a.End()
	a.End()
	<-a.Ended()
	if a.Held(time.Now()) || !other.Held(time.Now()) {
		t.Error("ending must end one assignment, and no other")
	}
}

func TestRetryDelay(t *testing.T) {
	r := Retry{InitialInterval: time.Second, MaxInterval: 30 * time.Second, MaxRetries: -1}
	for failures, seconds := range map[int]time.Duration{1: 1, 2: 2, 5: 16, 6: 30, 1 << 30: 30} {
		if got, ok := r.Delay(failures); got != seconds*time.Second || !ok {
			t.Errorf("Delay(%d) = %v, %t", failures, got, ok)
		}
	}
}

func TestRetryDo(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		maxRetries, failures int
		final                bool
		deadline             time.Duration
		tries                []time.Duration // in seconds
		err                  error
	}{
		"succeeds":        {-1, 3, false, time.Hour, []time.Duration{0, 1, 3, 6}, nil},
		"runs out":        {2, 9, false, time.Hour, []time.Duration{0, 1, 3}, down},
		"may not retry":   {0, 9, false, time.Hour, []time.Duration{0}, down},
		"a final failure": {-1, 9, true, time.Hour, []time.Duration{0}, down},
		"ends mid-wait":   {-1, 9, false, 2 * time.Second, []time.Duration{0, 1}, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			var tries []time.Duration
			start := time.Now()
			err := Retry{time.Second, 3 * time.Second, c.maxRetries}.Do(ctx, func() error {
				if tries = append(tries, time.Since(start)/time.Second); len(tries) > c.failures {
					return nil
				}
				return down
			}, func(error) bool { return !c.final })
			if !errors.Is(err, c.err) || !slices.Equal(tries, c.tries) {
				t.Errorf("%s: got %v after tries at %d", name, err, tries)
			}
		})
	}
}

func TestPosition(t *testing.T) {
	record := func(topic string, partition int32, id MessageID) Record {
		return Record{Message: mapping.Message{Topic: topic, Partition: partition, ID: id}}
	}
	for text, r := range map[string]Record{
		"orders/3@1842":   record("orders", 3, Offset(1842)),
		"orders/0@0:0":    record("orders", 0, MessageID{Index: -1}),
		"orders/0@7:12:0": record("orders", 0, MessageID{Ledger: 7, Entry: 12}),
		"a/1@2/3@4":       record("a/1@2", 3, Offset(4)),
	} {
		topic, partition, id, err := ParsePosition(text)
		if r.Position() != text || err != nil || topic != r.Topic || partition != r.Partition || id != r.ID {
			t.Errorf("%s is printed as %s, and read as %q, %d, %#v, %v", text, r.Position(), topic, partition, id, err)
		}
	}
	for _, text := range []string{"", "orders", "/3@1", "orders/3@", "orders/-1@1", "orders/3@1:2:3:4", "orders/9999999999@1", "orders/3@99999999999999999999"} {
		if _, _, _, err := ParsePosition(text); err == nil {
			t.Errorf("%q was taken for a position", text)
		}
	}
}
