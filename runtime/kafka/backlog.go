package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Backlog implements functions.BacklogReader. It counts offsets, so transaction markers too.
func (co *consumer) Backlog(ctx context.Context) (map[string]int64, error) {
	m := co.member.Load()
	if m == nil || m.active.Err() != nil {
		return nil, errors.New("rejoining the group")
	}
	backlog := map[string]int64{}
	for topic := range m.knownTopics() {
		backlog[topic] = 0
	}
	var held []topicPartition
	for _, p := range co.all() {
		held = append(held, p.topicPartition)
	}
	if len(held) == 0 {
		if err := co.client.Ping(ctx); err != nil {
			return nil, err
		}
		if len(backlog) > 0 && m.committer().generation < 0 {
			return nil, errors.New("not yet let into the group")
		}
	}
	ends, err := co.client.listOffsets(ctx, held, co.client.readableEnd())
	if err != nil {
		return nil, err
	}
	co.mu.Lock()
	defer co.mu.Unlock()
	for tp, end := range ends {
		if p := co.partitions[tp]; p != nil {
			backlog[tp.topic] += max(0, end-p.resumeAt())
		}
	}
	return backlog, nil
}

// Ping returns nil if a broker answers.
func (c *Client) Ping(ctx context.Context) error { return c.control.Ping(ctx) }

// IsRefusal reports whether the brokers turned down the login, a permission or a setting.
func IsRefusal(err error) bool { return isPermanent(err) && errors.As(err, new(*kerr.Error)) }
