package change

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// An ID is the same for every replica's copy and every replay of one change.
//
// Consumers store IDs, so how they are made never changes: the first half of the SHA-256 of a
// fingerprint. Changes are dropped for having the same ID, and whoever writes to the table chooses
// what is hashed, so a hash whose collisions can be constructed would not do.
type ID [16]byte

// Append appends the 32 hex digits that messages use.
func (id ID) Append(dst []byte) []byte { return hex.AppendEncode(dst, id[:]) }

// String returns what Append appends.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// A fingerprint is what identifies a change, spelt so that no two changes read alike. It leaves out
// all that a schema change or another encoding of the same mutation would alter.
type fingerprint []byte

func (f fingerprint) number(n int64) fingerprint { return binary.BigEndian.AppendUint64(f, uint64(n)) }

// value writes the length plus one, or 0 for null, and then the bytes.
func (f fingerprint) value(data []byte) fingerprint {
	if data == nil {
		return append(f, 0)
	}
	return append(binary.AppendUvarint(f, uint64(len(data))+1), data...)
}

func (f fingerprint) name(name string) fingerprint {
	return append(binary.AppendUvarint(f, uint64(len(name))+1), name...)
}

// cell covers a cell of a write. Null data is a tombstone, or with no path any deletion of the column.
func (f fingerprint) cell(column string, path, data []byte) fingerprint {
	return f.name(column).value(path).value(data)
}

func (f fingerprint) bound(b Bound) fingerprint {
	f = binary.AppendUvarint(f, uint64(len(b.Values)))
	for _, value := range b.Values {
		f = f.value(value)
	}
	if b.Inclusive {
		return append(f, 1)
	}
	return append(f, 0)
}

// event follows an event's cells, and covers the rest of it. No cell starts with a zero.
func (f fingerprint) event(tableID [16]byte, e *Event) fingerprint {
	f = append(append(f, 0), tableID[:]...)
	f = f.name(e.Op.String()).number(e.Time).number(int64(e.TTL)<<32 | e.ExpiresAt)
	for _, value := range e.Key {
		f = f.value(value)
	}
	if e.Op == DeleteRange {
		f = f.bound(e.Start).bound(e.End)
	}
	return f
}

func (f fingerprint) id() ID {
	sum := sha256.Sum256(f)
	return ID(sum[:])
}
