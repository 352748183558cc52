package cql

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"cqlflow/codec"
)

// A version 1 UUID holds 60 bits of 100-nanosecond ticks since 1582-10-15, low bits first:
//
//	time_low(32) time_mid(16) version(4) time_high(12) variant(2) clock_seq(14) node(48)
const (
	uuidSize        = 16
	ticksPerSecond  = 10_000_000
	uuidEpoch       = -12_219_292_800 // in Unix seconds
	uuidSpanSeconds = 1 << 60 / ticksPerSecond
)

var (
	errNotUUID     = errors.New("is neither a UUID (hex digits grouped 8-4-4-4-12) nor a timestamp")
	errUUIDSpan    = errors.New("is outside the years 1582 to 5236, which a time-based UUID can hold")
	uuidGroupSizes = [...]int{4, 2, 2, 2, 6}

	lastTicks   atomic.Uint64
	processNode = rand.Uint64()
)

// NewTimeUUID returns a version 1 UUID for the present, later than every other that it returned in
// this process. It is safe for concurrent use.
func NewTimeUUID() [16]byte {
	now := uuidTicks(time.Now())
	for {
		last := lastTicks.Load()
		if next := max(now, last+1); lastTicks.CompareAndSwap(last, next) {
			return timeUUID(next, processNode)
		}
	}
}

func uuidTicks(t time.Time) uint64 {
	return uint64(t.Unix()-uuidEpoch)*ticksPerSecond + uint64(t.Nanosecond()/100)
}

func timeUUID(ticks, random uint64) (id [uuidSize]byte) {
	const version1, variant, notAMAC = 0x1000, 1 << 63, 1 << 40
	binary.BigEndian.PutUint64(id[:], ticks<<32|ticks>>32&0xffff<<16|version1|ticks>>48)
	binary.BigEndian.PutUint64(id[8:], variant|notAMAC|random>>2)
	return id
}

// ticksOf returns the time in a version 1 UUID.
func ticksOf(id []byte) uint64 {
	high := binary.BigEndian.Uint64(id)
	return high&0xfff<<48 | high>>16&0xffff<<32 | high>>32
}

func uuidVersion(id []byte) byte { return id[6] >> 4 }

// appendUUID is appendUUIDOrTime, except that bare digits are a time only if the timestamp format
// reads them. They are more likely an id of another kind, which must not become a random UUID.
func (c *converter) appendUUID(dst []byte, v *codec.Value) ([]byte, error) {
	if text, ok := c.text(v); ok && (isText(v) || v.Untyped) {
		if out, ok := appendParsedUUID(dst, text); ok {
			return out, nil
		}
		if _, err := c.Timestamp.InstantByFormat(text); err != nil {
			return nil, refuse(v, errNotUUID)
		}
	}
	return c.appendUUIDOrTime(dst, v)
}

// appendUUIDOrTime takes a UUID, or a time, which makes a version 1 UUID with random low bits.
func (c *converter) appendUUIDOrTime(dst []byte, v *codec.Value) ([]byte, error) {
	switch v.Kind {
	case codec.Bytes:
		if len(v.Bytes) != uuidSize {
			return nil, wrongSize(v, "a UUID has 16")
		}
		return append(dst, v.Bytes...), nil
	case codec.String, codec.Raw:
		if out, ok := appendParsedUUID(dst, v.Bytes); ok {
			return out, nil
		}
	}
	t, err := c.instant(v)
	if err != nil {
		return nil, refuse(v, errNotUUID)
	}
	if seconds := t.Unix(); seconds < uuidEpoch || seconds >= uuidEpoch+uuidSpanSeconds {
		return nil, refuse(v, errUUIDSpan)
	}
	id := timeUUID(uuidTicks(t), rand.Uint64())
	return append(dst, id[:]...), nil
}

func (c *converter) appendTimeUUID(dst []byte, v *codec.Value) ([]byte, error) {
	out, err := c.appendUUIDOrTime(dst, v)
	if err != nil {
		return nil, err
	}
	if id := out[len(dst):]; uuidVersion(id) != 1 {
		return nil, fmt.Errorf("%s is a version %d UUID, but timeuuid needs version 1", appendUUIDText(nil, id), uuidVersion(id))
	}
	return out, nil
}

func appendParsedUUID(dst, text []byte) (out []byte, ok bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return dst, false
	}
	at := 0
	for _, size := range uuidGroupSizes {
		var err error
		if dst, err = hex.AppendDecode(dst, text[at:at+2*size]); err != nil {
			return dst, false
		}
		at += 2*size + 1
	}
	return dst, true
}

func appendUUIDText(dst, id []byte) []byte {
	for i, size := range uuidGroupSizes {
		if i > 0 {
			dst = append(dst, '-')
		}
		dst, id = hex.AppendEncode(dst, id[:size]), id[size:]
	}
	return dst
}
