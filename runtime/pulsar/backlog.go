package pulsar

import (
	"context"
	"fmt"
)

// Backlog implements functions.BacklogReader. The broker counts entries, so a producer's batch is
// one, and on a Shared or Key_Shared subscription it counts those of all the consumers.
func (c *consumer) Backlog(ctx context.Context) (map[string]int64, error) {
	readers, _ := c.snapshot()
	if len(readers) == 0 {
		return nil, c.client.Ping(ctx)
	}
	backlog := map[string]int64{}
	for _, r := range readers {
		s := r.session.Load()
		if s == nil {
			return nil, fmt.Errorf("not subscribed to %s", r.topic.Name)
		}
		stats, err := s.link.stats(ctx)
		if err != nil {
			return nil, err
		}
		if s.isStandby() {
			stats.backlog = 0
		}
		backlog[r.topic.Short] += stats.backlog
	}
	return backlog, nil
}

// Ping returns nil if there is a connection to a broker. The library gives up a silent one within
// twice maxKeepAlive.
func (c *Client) Ping(ctx context.Context) error { return c.greet(ctx) }
