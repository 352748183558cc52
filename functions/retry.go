package functions

import (
	"context"
	"time"
)

// Retry is how outages are waited out.
type Retry struct {
	InitialInterval, MaxInterval time.Duration
	MaxRetries                   int // negative for no limit
}

// Delay returns the wait after the given number of failures in a row, and false once they exceed
// the limit.
func (r Retry) Delay(failures int) (time.Duration, bool) {
	if r.MaxRetries >= 0 && failures > r.MaxRetries {
		return 0, false
	}
	delay := r.InitialInterval
	for i := 1; i < failures && delay < r.MaxInterval; i++ {
		delay *= 2
	}
	return min(delay, r.MaxInterval), true
}

// Do calls attempt until it succeeds, ctx ends, or the retries run out. After each failure it asks
// again, which is also the place to log; false makes that failure final.
func (r Retry) Do(ctx context.Context, attempt func() error, again func(error) bool) error {
	for failures := 1; ; failures++ {
		err := attempt()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		delay, allowed := r.Delay(failures)
		if !allowed || !again(err) {
			return err
		}
		if !Sleep(ctx, delay) {
			return ctx.Err()
		}
	}
}
