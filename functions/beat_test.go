package functions

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestUntilBeatEndsOnTheClock(t *testing.T) {
	const ms = time.Millisecond
	for late, want := range map[time.Duration]time.Duration{0: 50 * ms, 3 * ms: 47 * ms, 49 * ms: 51 * ms, 110 * ms: 40 * ms} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(late)
			if got := UntilBeat(50 * ms); got != want {
				t.Errorf("%v past the second, the wait is %v, want %v", late, got, want)
			}
		})
	}
}
