package pipeline

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"cqlflow/functions"
	"cqlflow/runtime/config"
)

func TestInvalidErrorListsEachProblemOnceByLine(t *testing.T) {
	late, early := config.Problem{File: "f", Line: 10, Key: "a", Message: "late"}, config.Problem{File: "f", Line: 9, Key: "b", Message: "early"}
	if got := (&InvalidError{config.Problems{late, early, late}}).Error(); got != "f:9: b: early\nf:10: a: late" {
		t.Errorf("got %q", got)
	}
}

// A slowTopic gives its records one at a time, each after a spell of silence, and then its error if it has one.
type slowTopic struct {
	functions.Consumer
	left, acked  int64
	err          error
	awake        bool
	peek, closed bool
}

func (s *slowTopic) Receive(ctx context.Context) ([]functions.Record, error) {
	if s.left == 0 && s.err != nil {
		return nil, s.err
	}
	if s.awake = !s.awake; s.awake || s.left == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	s.left--
	return []functions.Record{{Receipt: s.left}}, nil
}

func (s *slowTopic) CaughtUp(context.Context) bool    { return s.left == 0 }
func (s *slowTopic) Ack(*functions.Assignment, int64) { s.acked++ }

func (s *slowTopic) Close(context.Context) error {
	s.closed = true
	return nil
}

type topicClient struct {
	Client
	topic *slowTopic
}

func (c topicClient) OpenDeadLetters(_ context.Context, peek bool) (functions.Consumer, error) {
	c.topic.peek = peek
	return c.topic, nil
}

func TestEachDeadLetterPeeksUntilCaughtUp(t *testing.T) {
	for _, broken := range []error{nil, errors.New("the topic was deleted")} {
		synctest.Test(t, func(t *testing.T) {
			topic := &slowTopic{left: 3, err: broken}
			var seen []int64
			err := new(Pipeline).EachDeadLetter(t.Context(), topicClient{topic: topic}, func(r *functions.Record) error {
				seen = append(seen, r.Receipt)
				return nil
			})
			if !errors.Is(err, broken) || !slices.Equal(seen, []int64{2, 1, 0}) || !topic.peek || !topic.closed || topic.acked != 3 {
				t.Errorf("got %v after %v, and left %+v", err, seen, topic)
			}
		})
	}
}
