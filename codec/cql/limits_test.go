package cql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/internal/allocation"
)

func TestTypesThatExpandAreRefused(t *testing.T) {
	each := func(count int, format string) (text string) {
		for i := 1; i <= count; i++ {
			text += fmt.Sprintf(format, i, i-1, count-i+1, count-i)
		}
		return text
	}
	const first, table = "CREATE TYPE t0 (z int);", "CREATE TABLE b (k int PRIMARY KEY, v frozen<t60>);"
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"doubling":          {each(60, "CREATE TYPE t%[1]d (a t%[2]d, b t%[2]d);"), errTypeParts},
		"doubling, frozen":  {each(60, "CREATE TYPE t%[1]d (a frozen<t%[2]d>, b frozen<t%[2]d>);"), errTypeParts},
		"doubling by ALTER": {each(60, "CREATE TYPE t%[1]d (z int);") + each(60, "ALTER TYPE t%[3]d ADD a t%[4]d; ALTER TYPE t%[3]d ADD b t%[4]d;"), errTypeParts},
		"a chain":           {each(200, "CREATE TYPE t%[1]d (a frozen<t%[2]d>);"), errTypeDepth},
		"brackets":          {"CREATE TYPE t60 (a " + strings.Repeat("list<", 10_000), errTypeDepth},
	} {
		allocation.AtMost(t, 16<<20, func() {
			if _, err := ParseSchema(first + c.text + table); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}

func TestTheTextOfAKeyIsLimited(t *testing.T) {
	const size = codec.MaxValueBytes + 1
	data := append(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 1}, size), make([]byte, size+lengthSize)...)
	if _, err := AppendJSON(nil, typeOf("map<text, text>"), data); !errors.Is(err, errTooBig) {
		t.Errorf("got %v", err)
	}
}
