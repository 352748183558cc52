package json

import (
	"testing"

	"cqlflow/codec"
)

func TestReadersAreBounded(t *testing.T) {
	readers := Readers{Selection: codec.Selection{Whole: true}}
	for range 3 * maxReaders {
		if _, err := readers.Read(codec.Payload{Data: []byte("1"), Schema: &documentSchema{}}); err != nil {
			t.Fatal(err)
		}
	}
	if kept := len(readers.bySchema); kept == 0 || kept > maxReaders {
		t.Errorf("%d readers are kept", kept)
	}
}
