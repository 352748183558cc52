package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicPartition struct {
	topic string
	index int32
}

func (tp topicPartition) String() string { return fmt.Sprintf("%s/%d", tp.topic, tp.index) }

// A topicID tells a topic from an earlier one of the same name. It is zero before Kafka 2.8.
type topicID = [16]byte

type topicInfo struct {
	id      topicID
	leaders map[int32]int32 // the broker of each partition
}

func (t topicInfo) replacedBy(now topicInfo) bool {
	return t.id != now.id && t.id != topicID{} && now.id != topicID{}
}

// topics holds topics that exist, by name.
type topics map[string]topicInfo

func (t topics) names() []string { return slices.Sorted(maps.Keys(t)) }

func (t topics) partitions() []topicPartition {
	var all []topicPartition
	for name, info := range t {
		for index := range info.leaders {
			all = append(all, topicPartition{name, index})
		}
	}
	return all
}

// describeTopics returns those of the named topics that exist. With no names it lists the cluster.
func (c *Client) describeTopics(ctx context.Context, names []string, wanted func(*kmsg.MetadataResponseTopic) bool) (topics, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c.control)
	if err != nil {
		return nil, err
	}
	found := topics{}
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if topic.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition) || wanted != nil && !wanted(&topic) {
			continue
		}
		if err != nil {
			return nil, topicError(*topic.Topic, "Read", err)
		}
		info := topicInfo{id: topic.TopicID, leaders: map[int32]int32{}}
		for _, partition := range topic.Partitions {
			info.leaders[partition.Partition] = partition.Leader
		}
		found[*topic.Topic] = info
	}
	return found, nil
}

// A subscription says which topics to read.
type subscription struct {
	inputs     []string
	pattern    *regexp.Regexp // nil if there is none
	deadLetter string
}

func newSubscription(inputs []string, pattern, deadLetter string) (subscription, error) {
	s := subscription{deadLetter: deadLetter}
	s.inputs = slices.DeleteFunc(slices.Clone(inputs), func(name string) bool { return name == deadLetter })
	if pattern == "" {
		if len(s.inputs) == 0 {
			return s, errors.New("there is no topic to read: set inputs or topicsPattern")
		}
		return s, nil
	}
	var err error
	if s.pattern, err = regexp.Compile(`^(?:` + pattern + `)$`); err != nil {
		return s, fmt.Errorf("topicsPattern: %w", err)
	}
	return s, nil
}

func (s subscription) matches(topic *kmsg.MetadataResponseTopic) bool {
	name := *topic.Topic
	// Brokers flag only their own internal topics, not those of the services around them.
	internal := topic.IsInternal || strings.HasPrefix(name, "__") || strings.HasPrefix(name, "_confluent") || name == "_schemas"
	return !internal && name != s.deadLetter && s.pattern.MatchString(name)
}

// find returns the subscription's topics that exist now.
func (s subscription) find(ctx context.Context, c *Client) (topics, error) {
	found := topics{}
	if len(s.inputs) > 0 {
		named, err := c.describeTopics(ctx, s.inputs, nil)
		if err != nil {
			return nil, err
		}
		maps.Copy(found, named)
	}
	if s.pattern != nil {
		matched, err := c.describeTopics(ctx, nil, s.matches)
		if err != nil {
			return nil, err
		}
		maps.Copy(found, matched)
	}
	return found, nil
}
