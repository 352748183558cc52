package inflight

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/functions"
)

func TestAFullWindowBlocksUntilACallIsWhollyStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var results []error
		done := func(err error) { results = append(results, err) }
		w := NewWindow(100) // less than any one call
		first, _ := w.Admit(t.Context(), make([]functions.Outgoing, 2), done)
		first.Stored(1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := w.Admit(ctx, make([]functions.Outgoing, 1), done); !errors.Is(err, context.DeadlineExceeded) || len(results) > 0 {
			t.Fatalf("got %v, with results %v", err, results)
		}
		time.AfterFunc(time.Second, func() { first.Stored(1) })
		second, err := w.Admit(t.Context(), make([]functions.Outgoing, 1), done)
		if err != nil {
			t.Fatal(err)
		}
		w.Drain(ctx)
		w.Abandon()
		second.Stored(1)
		if !slices.Equal(results, []error{nil, ErrClosed}) {
			t.Errorf("results %v", results)
		}
	})
}

func TestARefusalSparesWhatIsInFlight(t *testing.T) {
	w, refusal := NewWindow(1<<20), errors.New("refused")
	stored := 0
	done := func(err error) {
		if err == nil {
			stored++
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_ = w.Refuse(ended, ended.Err())
	_, _ = w.Admit(t.Context(), nil, done)
	call, _ := w.Admit(t.Context(), make([]functions.Outgoing, 1), done)
	_ = w.Refuse(t.Context(), refusal)
	_, err := w.Admit(t.Context(), nil, done)
	if call.Stored(1); !errors.Is(err, refusal) || stored != 2 {
		t.Errorf("got %v, with %d calls stored", err, stored)
	}
}
