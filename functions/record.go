// Package functions states what a function, such as the sink, needs from whatever hosts it: records,
// a consumer and a producer. Each broker and each run mode implements these once.
package functions

import (
	"errors"
	"regexp"
	"strconv"
	"time"

	"cqlflow/mapping"
)

// A Record is one message as a Consumer delivers it. The consumer does not touch it again, and its
// bytes stay valid for as long as it is referenced.
type Record struct {
	mapping.Message

	Assignment *Assignment
	// Receipt rises in order of delivery within the assignment. Consumer.Ack takes it.
	Receipt int64
	// MayRepeat is false only if the record cannot have been delivered to anyone before this
	// assignment began, nor earlier in it.
	MayRepeat bool
	// OursAt, if not zero, is the last moment at which the partition was known to be this consumer's.
	// A broker that can move a partition while the lease lasts needs it.
	OursAt time.Time
	// WriteTime, if not 0, is the write time in microseconds that an earlier attempt gave the record.
	WriteTime int64
	// Applied names the tables in which an earlier attempt made a write that must not be repeated.
	Applied []string
	// Unreadable says why Key and Value could not be taken out of their framing, for a reason that
	// lies in the message and so will not pass: a short frame, or a schema that does not exist.
	Unreadable error
	// Original is the broker's own form of the message, which the same broker's Producer can copy.
	Original any
	// Size is the number of bytes of key, value and headers that the record keeps alive.
	Size int
}

// A MessageID is a record's place in its partition.
type MessageID = mapping.MessageID

// Offset returns the id of a Kafka record.
func Offset(offset int64) MessageID { return MessageID{Ledger: -1, Entry: offset, Index: -1} }

var positionPattern = regexp.MustCompile(`^(.+)/(\d{1,9})@(?:(\d{1,18}):)?(\d{1,18})(?::(\d{1,9}))?$`)

// ParsePosition is the reverse of Record.Position.
func ParsePosition(text string) (topic string, partition int32, id MessageID, err error) {
	parts := positionPattern.FindStringSubmatch(text)
	if parts == nil {
		return "", 0, id, errors.New("a position looks like orders/3@1842")
	}
	number := func(digits string) int64 {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil { // the part is left out
			return -1
		}
		return n
	}
	id = MessageID{Ledger: number(parts[3]), Entry: number(parts[4]), Index: int32(number(parts[5]))}
	return parts[1], int32(number(parts[2])), id, nil
}
