package json

import "cqlflow/codec"

// A nameIndex finds the position of a name in a fixed list, faster than a map does for the short
// lists and short names of a mapping.
type nameIndex struct {
	names   []string
	buckets [128]int32 // one more than the position of the first name with this hash
	chain   []int32    // likewise for the next name with the same hash
}

func newNameIndex(names []string) nameIndex {
	x := nameIndex{names: names, chain: make([]int32, len(names))}
	for i, name := range names {
		bucket := &x.buckets[hashName([]byte(name))]
		x.chain[i], *bucket = *bucket, int32(i+1)
	}
	return x
}

func hashName(name []byte) byte {
	n := len(name)
	if n < 2 {
		return at(name, 0) & 127
	}
	return (byte(n)*31 + name[0]*7 + name[n-2]*11 + name[n-1]) & 127
}

// find returns the position of name, or -1.
func (x *nameIndex) find(name []byte) int {
	n := x.buckets[hashName(name)]
	for n != 0 && x.names[n-1] != string(name) {
		n = x.chain[n-1]
	}
	return int(n) - 1
}

// A selector decodes the selected parts of documents. Every reader is built on one.
type selector struct {
	parser
	whole  bool
	fields nameIndex
	out    codec.Decoded
}

func newSelector(s codec.Selection) selector {
	return selector{
		whole:  s.Whole || s.Members,
		fields: newNameIndex(s.Fields),
		out:    codec.Decoded{Fields: make([]codec.Value, len(s.Fields))},
	}
}

// begin forgets the previous document and result, and returns the offset of the first token.
func (s *selector) begin(data []byte) int {
	s.out.Null, s.out.Whole = false, codec.Value{}
	clear(s.out.Fields)
	return s.parser.begin(data)
}

func (s *selector) wantsFields() bool { return len(s.out.Fields) > 0 }

// object decodes the selected fields of the object at i. With whole set it decodes the rest too.
func (s *selector) object(i int, whole bool) int {
	if whole {
		i = s.value(i, 0, &s.out.Whole)
		s.pickFields(&s.out.Whole)
		return i
	}
	i, more := s.first(i+1, '}')
	for more {
		var name []byte
		if name, i = s.name(i, true); i == failed {
			return failed
		}
		var field *codec.Value
		if n := s.fields.find(name); n >= 0 {
			field = &s.out.Fields[n]
		}
		if i = s.value(i, 1, field); i == failed {
			return failed
		}
		i, more = s.next(i, '}')
	}
	return i
}

// pickFields copies the selected fields out of a decoded object.
func (s *selector) pickFields(object *codec.Value) {
	for i := range object.Items {
		if n := s.fields.find(object.Items[i].Name); n >= 0 {
			s.out.Fields[n] = object.Items[i]
		}
	}
}

// anyValue decodes the selection from the document at i, which need be an object only if fields
// are selected.
func (s *selector) anyValue(i int) error {
	switch {
	case at(s.data, i) == '{':
		return s.finish(s.object(i, s.whole))
	case s.wantsFields():
		return s.notAnObject(i)
	case s.whole:
		return s.document(i, &s.out.Whole)
	}
	return s.document(i, nil)
}

func (s *selector) result(err error) (*codec.Decoded, error) {
	if err != nil {
		return nil, err
	}
	return &s.out, nil
}
