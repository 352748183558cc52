package codec

// Limits on what a message may hold. Input past one is refused before the work is done.
const (
	MaxDepth  = 100     // levels of nested arrays, objects and records
	MaxItems  = 1 << 20 // values decoded from one payload
	MaxDigits = 10_000  // digits in a number, and the size of its exponent
	// MaxValueBytes stops a short message, such as many copies of 1e9999, from growing without bound
	// as it is converted. Cassandra's default limit for a whole write is a quarter of it.
	MaxValueBytes = 64 << 20
	// MaxBatchBytes bounds a broker's batch or message, once it is decompressed and its chunks are joined.
	MaxBatchBytes = 256 << 20
)

// A Payload is the key or the value of a message, with any framing removed.
type Payload struct {
	Data   []byte // nil is null, which differs from empty
	Schema Schema // nil when the message has none
}

// A Schema says how payloads are encoded. Implementations are pointers, and a caller keeps one
// Reader for each, so whoever makes schemas returns the same one for the same definition.
type Schema interface {
	// NewReader plans the decoding of what is selected. Everything else is skipped.
	NewReader(Selection) Reader
}

// A Selection names the parts of a payload that a mapping uses.
type Selection struct {
	Whole  bool     // the payload as one value
	Fields []string // distinct top-level fields, by literal name
	// Members asks that Whole be an Object where the payload is text holding a JSON object.
	// Otherwise such a payload is the text itself.
	Members bool
}

// A Reader decodes payloads of one schema. It is not safe for concurrent use.
type Reader interface {
	// Read decodes data, which is not nil, and never changes it. The result is valid until the
	// next call. Selecting a field of a payload that has none (malformed JSON, an array, a
	// scalar, no bytes at all) is an error that says what the payload is instead.
	Read(data []byte) (*Decoded, error)
}

// Decoded is the selected part of one payload.
type Decoded struct {
	// Null reports a payload whose schema says that it holds null, as a union's null branch does.
	// It counts as a null payload, and the other fields mean nothing.
	Null   bool
	Whole  Value   // Absent unless selected
	Fields []Value // one for each selected field, Absent where the payload lacks it
}
