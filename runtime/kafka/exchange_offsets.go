package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"cqlflow/functions"
)

// reserve returns the marks of acknowledgements, and false if a partition has gone. It keeps the ledger
// from committing older offsets for them, which could undo a transaction whose outcome is not known.
func (l *ledger) reserve(acked map[*functions.Assignment]int64) (marks []mark, whole bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for a, receipt := range acked {
		p := l.byAssignment[a]
		if p == nil {
			return nil, false
		}
		p.committed = p.resumeAt()
		marks = append(marks, mark{p, p.topicID, clamp(receipt+1, p.acked, p.delivered)})
	}
	return marks, true
}

// settle records marks that a transaction has committed.
func (l *ledger) settle(marks []mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range marks {
		m.partition.acked, m.partition.committed = m.offset, m.offset
	}
}

// sendOffsets adds marks to the open transaction. It waits out the moment of a rebalance in which
// the member does not know its generation.
func (x *transactedExchange) sendOffsets(ctx context.Context, library *kgo.Client, marks []mark) error {
	m := x.member.Load()
	if len(marks) == 0 {
		return nil
	} else if m == nil {
		return errPartitionLost
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	for {
		err := x.offerOffsets(ctx, library, m.committer(), marks)
		passing := isRebalancing(err) || kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
		if !passing || !functions.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}

func (x *transactedExchange) offerOffsets(ctx context.Context, library *kgo.Client, by committer, marks []mark) error {
	if by.member == "" { // the coordinator would take the offsets unfenced
		return errPartitionLost
	}
	producer, epoch, err := library.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = x.id, producer, epoch, by.group
	added, err := add.RequestWith(ctx, library)
	if err == nil {
		err = kerr.ErrorForCode(added.ErrorCode)
	}
	if err != nil {
		return groupError(by.group, err)
	}
	topic := kmsg.TxnOffsetCommitRequestTopic{Topic: marks[0].partition.topic}
	for _, m := range marks {
		partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset = m.partition.index, m.offset
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = x.id, producer, epoch
	request.Group, request.MemberID, request.InstanceID, request.Generation = by.group, by.member, by.instance, by.generation
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, library)
	if err != nil {
		return groupError(by.group, err)
	}
	if response.Version < 3 {
		return permanentf("a transactional merger needs Kafka 2.5 or later, which fences it by its place in the group")
	}
	for _, answered := range response.Topics {
		for _, partition := range answered.Partitions {
			if refusal := kerr.ErrorForCode(partition.ErrorCode); refusal != nil {
				return groupError(by.group, topicError(topic.Topic, "Read", refusal))
			}
		}
	}
	return nil
}
