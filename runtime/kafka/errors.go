package kafka

import (
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A permanentError is one that waiting will not mend.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func permanentf(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

func isPermanent(err error) bool {
	return errors.As(err, new(permanentError)) || errors.Is(err, kerr.SaslAuthenticationFailed)
}

// isNetworkFault reports an error in reaching a broker, rather than in its answer.
func isNetworkFault(err error) bool {
	return kgo.IsRetryableBrokerErr(err) || errors.As(err, new(net.Error))
}

// topicError names the topic in a broker's error. Refusals become permanent.
func topicError(topic, operation string, err error) error {
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return permanentf("not authorized for Kafka topic %q: grant this user %s on it (%w)", topic, operation, err)
	case errors.Is(err, kerr.InvalidTopicException):
		return permanentf("%q is not a valid Kafka topic name (%w)", topic, err)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

// groupError names the group in a coordinator's error. Refusals become permanent.
func groupError(group string, err error) error {
	var advice string
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return permanentf("not authorized for Kafka group %q: grant this user Read on it (%w)", group, err)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		advice = "set kafka.session.timeout.ms within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		advice = "stop its other members, or set kafka.partition.assignment.strategy to match theirs"
	case errors.Is(err, kerr.FencedInstanceID):
		advice = "another process has the same kafka.group.instance.id; give each its own"
	case errors.Is(err, kerr.InvalidGroupID):
		advice = "set kafka.group.id to a valid name"
	default:
		return fmt.Errorf("group %q: %w", group, err)
	}
	return permanentf("cannot take part in Kafka group %q: %s (%w)", group, advice, err)
}

// isRebalancing reports a refusal that passes once the member has joined the next generation.
func isRebalancing(err error) bool {
	return errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration)
}
