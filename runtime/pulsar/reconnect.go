package pulsar

import (
	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"

	"cqlflow/functions"
)

// withoutReconnection makes a producer signal lost when it loses a connection, and stay so. The library would
// reconnect unseen, even to a new topic of the same name, which has other schema versions and no subscription.
func withoutReconnection(options pulsar.ProducerOptions, lost chan<- struct{}) pulsar.ProducerOptions {
	options.MaxReconnectToBroker = new(uint)
	options.BackOffPolicyFunc = func() backoff.Policy {
		functions.Signal(lost)
		return backoff.NewDefaultBackoff()
	}
	return options
}
