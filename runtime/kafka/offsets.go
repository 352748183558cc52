package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type offsets map[topicPartition]int64

func (o offsets) of(tp topicPartition) int64 {
	if offset, ok := o[tp]; ok {
		return offset
	}
	return unknown
}

// A boundary is a place in a partition's log that the broker can be asked for.
type boundary struct {
	timestamp int64
	isolation int8
}

var (
	logStart      = boundary{timestamp: -2}
	highWatermark = boundary{timestamp: -1}
	lastStable    = boundary{timestamp: -1, isolation: 1}
)

// readableEnd is how far this client's consumers may read.
func (c *Client) readableEnd() boundary {
	if c.cfg.Kafka.ReadCommitted {
		return lastStable
	}
	return highWatermark
}

func (c *Client) isolation() kgo.IsolationLevel {
	if c.cfg.Kafka.ReadCommitted {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

var errUnlisted = errors.New("the broker did not list every partition's offset")

// listOffsets returns the offsets that it could learn, and an error if that is not all of them.
func (c *Client) listOffsets(ctx context.Context, partitions []topicPartition, at boundary) (offsets, error) {
	listed := offsets{}
	if len(partitions) == 0 {
		return listed, nil
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, tp := range partitions {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = tp.index, at.timestamp
		byTopic[tp.topic] = append(byTopic[tp.topic], partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = at.isolation
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	failure := errUnlisted
	for _, shard := range c.control.RequestSharded(ctx, request) {
		if shard.Err != nil {
			failure = shard.Err
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
					failure = topicError(topic.Topic, "Read", err)
				} else if partition.Offset >= 0 {
					listed[topicPartition{topic.Topic, partition.Partition}] = partition.Offset
				}
			}
		}
	}
	if len(listed) < len(partitions) {
		return listed, failure
	}
	return listed, nil
}

// isBlank reports whether a stretch of a partition holds no record for this client's consumers,
// only transaction markers, aborted records and what compaction left. A consumer passes over the
// last two without a sign, so its position alone cannot show that it has reached the end.
func (c *Client) isBlank(ctx context.Context, tp topicPartition, info topicInfo, from, to int64) (bool, error) {
	for from < to {
		fetched, err := c.fetchBatch(ctx, tp, info, from)
		if err != nil {
			return false, err
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: c.isolation(), Topic: tp.topic, Partition: tp.index}
		partition, next := kgo.ProcessFetchPartition(options, fetched, decompressor(), nil)
		switch {
		case partition.Err != nil:
			return false, partition.Err
		case len(partition.Records) > 0:
			return partition.Records[0].Offset >= to, nil
		case next == from:
			return false, nil // compaction keeps a log's last batch, even empty, so the broker is only behind
		}
		from = next
	}
	return true, nil
}

// fetchBatch reads the first batch at or after offset from the partition's leader.
func (c *Client) fetchBatch(ctx context.Context, tp topicPartition, info topicInfo, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	return c.fetchUpTo(ctx, tp, info, offset, 1)
}

// fetchUpTo reads that batch, and as many more as fit in the given bytes.
func (c *Client) fetchUpTo(ctx context.Context, tp topicPartition, info topicInfo, offset int64, bytes int32) (*kmsg.FetchResponseTopicPartition, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = tp.index, offset, bytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = c.readableEnd().isolation
	request.Topics = []kmsg.FetchRequestTopic{{Topic: tp.topic, TopicID: info.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, c.control.Broker(int(info.leaders[tp.index])))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, fmt.Errorf("the broker gave no answer for %s", tp)
	}
	return &response.Topics[0].Partitions[0], nil
}

// A committer is who commits for a group: one of its members, or anyone if it has none.
type committer struct {
	group, member string
	instance      *string
	generation    int32
}

// A mark is the offset at which a partition's next reader is to begin.
type mark struct {
	partition *partition
	topicID   topicID
	offset    int64
}

// commit stores marks, and returns those that the coordinator accepted.
func (c *Client) commit(ctx context.Context, by committer, marks []mark) ([]mark, error) {
	if len(marks) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.InstanceID, request.Generation = by.group, by.member, by.instance, by.generation
	sent := map[topicPartition]mark{}
	place := map[string]int{}
	names := map[topicID]string{}
	for _, m := range marks {
		tp := m.partition.topicPartition
		if _, ok := place[tp.topic]; !ok {
			place[tp.topic], names[m.topicID] = len(request.Topics), tp.topic
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: tp.topic, TopicID: m.topicID})
		}
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset = tp.index, m.offset
		topic := &request.Topics[place[tp.topic]]
		topic.Partitions = append(topic.Partitions, partition)
		sent[tp] = m
	}
	response, err := request.RequestWith(ctx, c.control)
	if err != nil {
		return nil, groupError(by.group, err)
	}
	var accepted []mark
	for _, topic := range response.Topics {
		name := cmp.Or(topic.Topic, names[topic.TopicID])
		for _, partition := range topic.Partitions {
			if refusal := kerr.ErrorForCode(partition.ErrorCode); refusal != nil {
				err = groupError(by.group, topicError(name, "Read", refusal))
			} else if m, ok := sent[topicPartition{name, partition.Partition}]; ok {
				accepted = append(accepted, m)
			}
		}
	}
	return accepted, err
}
