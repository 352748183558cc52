package functions

import "time"

// UntilBeat returns about interval, such that the wait ends on a multiple of it by the clock. Waking up is most
// of an idle process's cost, and loops that wait so wake together.
func UntilBeat(interval time.Duration) time.Duration {
	now := time.Now()
	return now.Add(interval).Round(interval).Sub(now)
}
