package pipe

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"cqlflow/codec/pulsarschema"
	"cqlflow/internal/allocation"
)

// FuzzServe checks that a stated length takes no memory, that a call ends exactly once whatever
// answers it, and that what is read from a body is written back the same.
func FuzzServe(f *testing.F) {
	schema := Body{}.Schema(&pulsarschema.Info{Name: "s", Type: 4, Data: []byte("{}"), Properties: map[string]string{"a": "b"}})
	f.Add(slices.Concat(frame(Feed, 1, schema.Int32(1).Text("t").Int64(7)), frame(answer, 1, schema), frame(answer, 1, nil)))
	f.Add(frame(failure, 1, Body{}.Flag(true).Text("Exception").Bytes(nil)))
	f.Add([]byte(append(Body{}.Int32(maxBodyBytes), byte(Entries), 0, 0, 0, 1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		conn, _, err := Accept(bytes.NewReader(append(frame(Hello, Version, nil), data...)), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		ends, served := 0, 0
		conn.Start(Schema, nil, func(*Reader, error) { ends++ })
		allocation.AtMost(t, 8<<20+len(data)<<8, func() {
			err = conn.Serve(func(f *Frame) error {
				served += headerBytes + len(f.Body.rest)
				info, _, _ := f.Body.Schema(), f.Body.Texts(), f.Body.Int64()
				if again := (&Reader{rest: Body{}.Schema(info)}).Schema(); info != nil && info.Data != nil && !reflect.DeepEqual(again, info) {
					t.Fatalf("%+v came back as %+v", info, again)
				}
				return nil
			})
		})
		if err == nil || ends != 1 || served > len(data) {
			t.Fatalf("the call ended %d times, %d bytes were served, and the pipe ended with %v", ends, served, err)
		}
		if late := conn.Call(t.Context(), Schema, nil, nil); !errors.Is(late, err) {
			t.Fatalf("a call after %v gave %v", err, late)
		}
	})
}
