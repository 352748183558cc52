package pipe

import (
	"encoding/binary"
	"errors"

	"cqlflow/codec/pulsarschema"
)

var errMalformed = errors.New("a length or count does not fit its frame")

// A Reader takes a body apart. After a fault it gives zeros, and Err says so.
type Reader struct {
	rest []byte
	err  error
}

// Err returns the first fault.
func (r *Reader) Err() error { return r.err }

// More reports whether anything is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

func (r *Reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.err = nil, errMalformed
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Flag reads a flag.
func (r *Reader) Flag() bool {
	b := r.take(1)
	return b != nil && b[0] != 0
}

// Int32 reads a number.
func (r *Reader) Int32() int32 {
	if b := r.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

// Int64 reads a number.
func (r *Reader) Int64() int64 {
	if b := r.take(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}

// Bytes returns part of the frame's buffer, or nil for null.
func (r *Reader) Bytes() []byte {
	n := r.Int32()
	if n == -1 {
		return nil
	}
	return r.take(int(n))
}

// Text reads text. Null is empty.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Count reads the length of a list whose items take at least itemBytes each.
func (r *Reader) Count(itemBytes int) int {
	n := int(r.Int32())
	if n < 0 || n > len(r.rest)/itemBytes {
		r.rest, r.err = nil, errMalformed
		return 0
	}
	return n
}

// Texts reads a list of texts.
func (r *Reader) Texts() []string {
	texts := make([]string, r.Count(4))
	for i := range texts {
		texts[i] = r.Text()
	}
	return texts
}

// Map reads a map of texts.
func (r *Reader) Map() map[string]string {
	values := map[string]string{}
	for range r.Count(8) {
		name := r.Text()
		values[name] = r.Text()
	}
	return values
}

// Schema returns nil for none.
func (r *Reader) Schema() *pulsarschema.Info {
	if !r.Flag() {
		return nil
	}
	return &pulsarschema.Info{Name: r.Text(), Type: r.Int32(), Data: r.Bytes(), Properties: r.Map()}
}

// A Body is one being built. Each method appends to it.
type Body []byte

// Flag appends a flag.
func (b Body) Flag(set bool) Body {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

// Int32 appends a number.
func (b Body) Int32(n int32) Body { return binary.BigEndian.AppendUint32(b, uint32(n)) }

// Int64 appends a number.
func (b Body) Int64(n int64) Body { return binary.BigEndian.AppendUint64(b, uint64(n)) }

// Bytes appends bytes, or null for nil.
func (b Body) Bytes(data []byte) Body {
	if data == nil {
		return b.Int32(-1)
	}
	return append(b.Int32(int32(len(data))), data...)
}

// Text appends text.
func (b Body) Text(text string) Body { return append(b.Int32(int32(len(text))), text...) }

// Map appends a map of texts.
func (b Body) Map(values map[string]string) Body {
	b = b.Int32(int32(len(values)))
	for name, value := range values {
		b = b.Text(name).Text(value)
	}
	return b
}

// Schema appends a schema, or none for nil.
func (b Body) Schema(info *pulsarschema.Info) Body {
	if info == nil {
		return b.Flag(false)
	}
	return b.Flag(true).Text(info.Name).Int32(info.Type).Text(string(info.Data)).Map(info.Properties)
}
