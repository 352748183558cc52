package verify

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strings"

	"cqlflow/codec/cql"
)

// A place is the sort key of a row, or of the start or end of a range of rows:
//
//	length(32) of the next two parts, subject(32), a value for each column of the partition key,
//	then one of: partitionPlace | staticPlace | (a tag and a value)... and before, at or after
//
// Partitions are in an order of our own, which need not be the server's since both sides are sorted.
// Rows are in storage order, so that range deletes can be swept along them.
const (
	partitionPlace byte = iota
	staticPlace
	before
	at
	oddValue // empty, or not well formed
	typedValue
	after
)

const wordBytes = 4

// appendValue appends bytes or a null, for cutValue.
func appendValue(dst, value []byte) []byte {
	if value == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

func cutValue(data []byte) (value, rest []byte) {
	length, n := binary.Uvarint(data)
	if length == 0 {
		return nil, data[n:]
	}
	end := n + int(length) - 1
	return data[n:end:end], data[end:]
}

// appendPartition begins a place. Key has at least the partition key's values.
func (s *subject) appendPartition(dst []byte, key [][]byte) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, 0, 0, 0, 0), s.index)
	for i := range s.partitionLength {
		dst = appendValue(dst, s.canonical(s.table.Columns[i].Type, key[i]))
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-wordBytes))
	return dst
}

// appendClustering ends a place with a prefix of the clustering key.
func (s *subject) appendClustering(dst []byte, values [][]byte, side byte) []byte {
	for i, value := range values {
		t, tag := s.table.Columns[s.partitionLength+i].Type, oddValue
		if value = s.canonical(t, value); cql.Comparable(t, value) {
			tag = typedValue
		}
		dst = appendValue(append(dst, tag), value)
	}
	return append(dst, side)
}

func splitPlace(place []byte) (partition, within []byte) {
	end := wordBytes + binary.BigEndian.Uint32(place)
	return place[wordBytes:end], place[end:]
}

func subjectOf(place []byte) uint32 { return binary.BigEndian.Uint32(place[wordBytes:]) }

func (v *verifier) comparePlaces(a, b []byte) int {
	partitionA, withinA := splitPlace(a)
	partitionB, withinB := splitPlace(b)
	if order := bytes.Compare(partitionA, partitionB); order != 0 {
		return order
	}
	return v.subjects[subjectOf(a)].compareWithin(withinA, withinB)
}

func isValue(tag byte) bool { return tag == oddValue || tag == typedValue }

func (s *subject) compareWithin(a, b []byte) int {
	for column := s.partitionLength; isValue(a[0]) && isValue(b[0]); column++ {
		x, restA := cutValue(a[1:])
		y, restB := cutValue(b[1:])
		order := cmp.Or(cmp.Compare(a[0], b[0]), bytes.Compare(x, y))
		if order != 0 && a[0] == typedValue && b[0] == typedValue {
			order = cql.Compare(s.table.Columns[column].Type, x, y)
		}
		if order != 0 && s.table.Columns[column].Descending {
			return -order
		} else if order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return cmp.Compare(a[0], b[0])
}

// keyOf returns the key of a row's place, which for the static columns is the partition key alone.
func keyOf(place []byte) (key [][]byte) {
	partition, within := splitPlace(place)
	var value []byte
	for rest := partition[wordBytes:]; len(rest) > 0; key = append(key, value) {
		value, rest = cutValue(rest)
	}
	for ; isValue(within[0]); key = append(key, value) {
		value, within = cutValue(within[1:])
	}
	for i := range key {
		if key[i] == nil { // as canonical makes a value of no bytes
			key[i] = []byte{}
		}
	}
	return key
}

// describe spells a row's key for people.
func (s *subject) describe(place []byte) string {
	key := keyOf(place)
	parts := make([]string, len(key))
	for i, value := range key {
		column := &s.table.Columns[i]
		parts[i] = cql.QuoteName(column.Name) + "=" + literal(column.Type, value)
	}
	if len(key) < s.keyLength {
		parts = append(parts, "static columns")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
