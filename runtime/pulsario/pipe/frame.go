// Package pipe is the child's end of the pipe to the Java shim.
//
// A frame is a big-endian uint32 length of its body, a Kind, a uint32 number, and the body. Within a
// body, numbers are big-endian and a flag is one byte. Bytes and text follow an int32 length, which
// is -1 for null. A list or a map follows an int32 count. A schema is a flag and, if that is set, its
// name, int32 type, data and properties.
//
// The number of a frame from the child is that of a call, which the shim answers, or 0 for no answer.
package pipe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Version changes with any frame's layout. The shim and the child must agree on it exactly.
const Version = 2

const (
	headerBytes  = 9
	maxBodyBytes = 256 << 20
)

// A Kind says what a frame holds. The shim's Kind.java has the same numbers.
type Kind uint8

// From the shim. Those from Feed on are numbered by their feed, which is one consumer of one partition.
const (
	Hello   Kind = iota + 1 // numbered by Version: role, the connector's JSON, its resolved configs, secrets
	Stop                    // finish and exit
	answer                  // numbered by its call
	failure                 // likewise: whether the shim itself failed, the exception's class, its message
	Feed                    // the stock consumer has a partition: its name
	// Entries holds, for each: int64 ledger and entry, int32 batch size, token, schema version, producer,
	// int64 publish time and a list of messages. A message is its int32 batch index, whether its key is
	// base64, key, ordering key, int64 event time, properties and payload.
	Entries
	Active  // the next entry is the first that the broker has unacknowledged
	Standby // the partition is another consumer's
	Lost    // the feed has ended
)

// From the child. After the arrow is the answer.
const (
	Metric     Kind = iota + 32 // name, int64 increase
	Partitions                  // topic -> names
	Topics                      // namespace -> names
	Schema                      // topic, version or null for the latest -> schema
	// Subscribe holds int32 feed, topic, subscription, consumer name, type, initial position, int32
	// queue size, int64 milliseconds until chunks expire, and consumer properties.
	Subscribe
	Adopt   // take what the stock consumer delivers: whether it keeps order
	Permits // int32 feed, int32 messages
	// Acks holds int32 feed and, for each: int64 ledger and entry, whether it is cumulative, token, and
	// a little-endian bit set of the batch's messages that remain, which is empty for the whole entry.
	Acks
	Probe        // int32 feed -> int64 ledger and entry of the last message, then of the acknowledged position
	Unsubscribe  // int32 feed
	Retain       // make a subscription exist: topic, name
	OpenProducer // int32 producer, topic, schema
	// Send holds int32 producer, schema or none for the producer's, whether the key is binary, key,
	// ordering key, int64 event time or 0, properties and payload.
	Send
	CloseProducer // int32 producer
	OpenOutlet    // a source's producer: int32 outlet, topic, schema or none for events, which go in chunks if large, and whether to batch
	// Publish holds int32 outlet, schema or none for the last one, the int32 hash that picks a partition,
	// and then what follows the schema in Send. After one has failed, all do.
	Publish
	OpenReader // int32 reader, partition, int64 milliseconds since 1970 to start at, or -1 for the end
	// Read holds int32 reader. It is answered once there is a message, and holds for each: int64 ledger
	// and entry, int32 batch index or -1, int64 publish time and payload.
	Read
	CloseReader // int32 reader
	Seek        // move a subscription that nobody reads: partition, name, int64 milliseconds since 1970
)

// A Frame is one that was read. Each has a buffer of its own.
type Frame struct {
	Kind   Kind
	Number uint32
	Body   Reader
}

func readFrame(r io.Reader) (*Frame, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[:])
	if length > maxBodyBytes {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d MiB", length, maxBodyBytes>>20)
	}
	// The buffer grows with what arrives, so a false length costs nothing.
	body := make([]byte, min(length, 1<<20))
	for filled := 0; ; body = append(body, make([]byte, min(int(length)-filled, 3*filled))...) {
		if _, err := io.ReadFull(r, body[filled:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		if filled = len(body); filled == int(length) {
			return &Frame{Kind(header[4]), binary.BigEndian.Uint32(header[5:]), Reader{rest: body}}, nil
		}
	}
}
