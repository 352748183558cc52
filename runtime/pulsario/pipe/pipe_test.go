package pipe

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func frame(kind Kind, number int32, body Body) []byte {
	return append(append(Body{}.Int32(int32(len(body))), byte(kind)).Int32(number), body...)
}

func TestAccept(t *testing.T) {
	for name, c := range map[string]struct {
		input []byte
		want  string
	}{
		"nothing":         {nil, "not the Java shim"},
		"typed text":      {[]byte("hello, cqlflow\n"), "not the Java shim"},
		"another frame":   {frame(Stop, Version, nil), "not the Java shim"},
		"cut short":       {frame(Hello, Version, Body("abc"))[:10], "not the Java shim"},
		"another version": {frame(Hello, Version+1, nil), "speaks version " + strconv.Itoa(Version+1)},
	} {
		if _, _, err := Accept(bytes.NewReader(c.input), io.Discard); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v, want %q", name, err, c.want)
		}
	}
}

func TestFrameSizes(t *testing.T) {
	for _, size := range []int{0, 1, 1 << 20, 1<<20 + 1, 5 << 20} {
		body := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
		f, err := readFrame(bytes.NewReader(frame(Entries, 7, body)))
		if err != nil || f.Kind != Entries || f.Number != 7 || !bytes.Equal(f.Body.rest, body) {
			t.Errorf("a body of %d bytes came back changed (%v)", size, err)
		}
	}
	if _, err := readFrame(bytes.NewReader(append(Body{}.Int32(maxBodyBytes+1), 0, 0, 0, 0, 0))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a frame over the limit: %v", err)
	}
}

func TestLengthsAreChecked(t *testing.T) {
	for name, c := range map[string]struct {
		body Body
		read func(*Reader)
	}{
		"short number":    {Body{1, 2, 3}, func(r *Reader) { r.Int32() }},
		"long bytes":      {append(Body{}.Int32(2), 1), func(r *Reader) { r.Bytes() }},
		"negative length": {Body{}.Int32(-2), func(r *Reader) { r.Bytes() }},
		"huge list":       {Body{}.Int32(1 << 30).Text(""), func(r *Reader) { r.Texts() }},
		"negative map":    {Body{}.Int32(-1), func(r *Reader) { r.Map() }},
	} {
		r := Reader{rest: c.body}
		if c.read(&r); r.Err() == nil || r.More() {
			t.Errorf("%s was accepted", name)
		}
	}
	r := Reader{rest: Body{}.Bytes(nil).Bytes([]byte{})}
	if null, empty := r.Bytes(), r.Bytes(); null != nil || empty == nil || r.Err() != nil {
		t.Errorf("null and empty came back as %#v and %#v (%v)", null, empty, r.Err())
	}
}

func TestEveryCallEnds(t *testing.T) {
	input := bytes.Join([][]byte{
		frame(Hello, Version, nil),
		frame(failure, 2, Body{}.Flag(false).Text("NotFoundException").Text("no such topic")),
		frame(answer, 1, Body{}.Text("first")),
	}, nil)
	conn, _, err := Accept(bytes.NewReader(input), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	got := map[int]string{}
	call := func(n int) {
		conn.Start(Topics, nil, func(r *Reader, err error) {
			if err != nil {
				got[n] += err.Error()
			} else {
				got[n] += r.Text()
			}
		})
	}
	call(1)
	call(2)
	call(3)
	if err := conn.Serve(nil); !errors.Is(err, ErrClosed) {
		t.Errorf("Serve: %v", err)
	}
	call(4)
	want := map[int]string{1: "first", 2: "NotFoundException: no such topic", 3: ErrClosed.Error(), 4: ErrClosed.Error()}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestShimHasTheSameNumbers(t *testing.T) {
	source, err := os.ReadFile("../shim/cqlflow/pulsario/Kind.java")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]Kind{}
	for _, constant := range regexp.MustCompile(`int (\w+) = (\d+);`).FindAllStringSubmatch(string(source), -1) {
		n, _ := strconv.Atoi(constant[2])
		got[constant[1]] = Kind(n)
	}
	want := map[string]Kind{
		"VERSION": Version, "HELLO": Hello, "STOP": Stop, "ANSWER": answer, "FAILURE": failure, "FEED": Feed, "ENTRIES": Entries,
		"ACTIVE": Active, "STANDBY": Standby, "LOST": Lost, "METRIC": Metric, "PARTITIONS": Partitions, "TOPICS": Topics, "SCHEMA": Schema,
		"SUBSCRIBE": Subscribe, "ADOPT": Adopt, "PERMITS": Permits, "ACKS": Acks, "PROBE": Probe, "UNSUBSCRIBE": Unsubscribe,
		"RETAIN": Retain, "OPEN_PRODUCER": OpenProducer, "SEND": Send, "CLOSE_PRODUCER": CloseProducer,
		"OPEN_OUTLET": OpenOutlet, "PUBLISH": Publish, "OPEN_READER": OpenReader, "READ": Read, "CLOSE_READER": CloseReader, "SEEK": Seek,
	}
	if !maps.Equal(got, want) {
		t.Errorf("Kind.java has %v, want %v", got, want)
	}
}
