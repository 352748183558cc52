package functions

// The headers of every dead letter, whether a sink or a source made it.
const (
	HeaderFormat = "cqlflow-format" // DeadLetterFormat
	HeaderError  = "cqlflow-error"
	HeaderTopic  = "cqlflow-topic" // where the message came from, or was to go
)

// DeadLetterFormat is the version of dead letters' headers.
const DeadLetterFormat = "1"
