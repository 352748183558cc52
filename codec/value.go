// Package codec holds what every format shares: the values that messages decode to, and the
// schemas that decode them. Its subpackages convert between bytes and values and do no I/O.
package codec

import "math"

// Kind says which fields of a Value hold its content.
type Kind uint8

// The kinds of value. Absent, Null and an empty String are three different things.
const (
	Absent        Kind = iota // the message has no such field
	Null                      //
	Bool                      // Int is 0 or 1
	Int                       // Int
	Float32                   // Float()
	Float64                   // Float()
	Number                    // Bytes is an exact decimal of any size, spelt as in JSON
	String                    // Bytes is UTF-8
	Bytes                     // Bytes
	Raw                       // Bytes is a whole payload without a schema: bytes to a blob, else a String
	Enum                      // Bytes is the name and Int the ordinal
	Instant                   // Int is seconds since 1970-01-01T00:00Z, and Nanos is 0 to 999,999,999
	LocalDateTime             // as Instant, but on a wall clock whose zone is not known
	Date                      // Int is days since 1970-01-01
	Time                      // Int is nanoseconds since midnight
	Duration                  // Months, Days, and Int nanoseconds
	List                      // Items
	Object                    // Items in input order, each with its Name: a JSON object, record or map
)

// A Value is one decoded datum. Its slices may point into the payload or into the Reader that made
// it, so it is valid only until that Reader's next Read.
type Value struct {
	Kind Kind
	// Untyped marks a value from JSON that no schema describes. Such a scalar converts by its text
	// (20240229 can be a date), and such a string is never parsed again as a collection.
	Untyped bool

	Nanos        int32
	Months, Days int32
	Int          int64
	Bytes        []byte
	Items        []Value
	Name         []byte // set on the members of an Object
}

// NewFloat returns f as a Value of kind Float32 or Float64.
func NewFloat(kind Kind, f float64) Value {
	return Value{Kind: kind, Int: int64(math.Float64bits(f))}
}

// Float returns the content of a Float32 or Float64.
func (v *Value) Float() float64 { return math.Float64frombits(uint64(v.Int)) }

// Member returns the last member of an Object that has this name, or nil.
func (v *Value) Member(name string) *Value {
	if v.Kind != Object {
		return nil
	}
	for i := len(v.Items) - 1; i >= 0; i-- {
		if string(v.Items[i].Name) == name {
			return &v.Items[i]
		}
	}
	return nil
}

var kindNames = [...]string{
	Absent: "a missing field", Null: "null", Bool: "a boolean", Int: "an integer", Float32: "a float",
	Float64: "a double", Number: "a number", String: "text", Bytes: "bytes", Raw: "a raw payload",
	Enum: "an enum", Instant: "a timestamp", LocalDateTime: "a local date and time", Date: "a date",
	Time: "a time of day", Duration: "a duration", List: "an array", Object: "an object",
}

// String names the kind as it reads inside an error message.
func (k Kind) String() string { return kindNames[k] }
