package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"cqlflow/codec"
	"cqlflow/functions"
	"cqlflow/runtime/config"
)

var (
	quiet      = slog.New(slog.DiscardHandler)
	threeTimes = functions.Retry{InitialInterval: time.Millisecond, MaxInterval: time.Millisecond, MaxRetries: 3}
)

// seeded has an Avro schema as id 2, Protobuf as 4 and JSON Schema as 6, each with a reference.
func seeded(t *testing.T, options ...srfake.Option) *srfake.Registry {
	fake := srfake.New(options...)
	t.Cleanup(fake.Close)
	uses := func(name, subject string) []sr.SchemaReference {
		return []sr.SchemaReference{{Name: name, Subject: subject, Version: 1}}
	}
	fake.SeedSchema("size", 1, 1, sr.Schema{Schema: `{"type":"enum","name":"Size","symbols":["S","L"]}`})
	fake.SeedSchema("avro", 1, 2, sr.Schema{References: uses("Size", "size"),
		Schema: `{"type":"record","name":"R","fields":[{"name":"size","type":"Size"},{"name":"n","type":"int"}]}`})
	fake.SeedSchema("dep/a.proto", 1, 3, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax="proto3"; message A {}`})
	fake.SeedSchema("proto", 1, 4, sr.Schema{Type: sr.TypeProtobuf, References: uses("dep/a.proto", "dep/a.proto"),
		Schema: `syntax="proto3"; import "dep/a.proto"; message M { int32 n = 1; A a = 2; } message O { message I { sint32 n = 1; } }`})
	fake.SeedSchema("base", 1, 5, sr.Schema{Type: sr.TypeJSON, Schema: `{"properties":{"n":{"type":"integer"}}}`})
	fake.SeedSchema("json", 1, 6, sr.Schema{Type: sr.TypeJSON, References: uses("base.json", "base"), Schema: `{"allOf":[{"$ref":"base.json"}]}`})
	fake.SeedSchema("broken", 1, 7, sr.Schema{Schema: `{"type":"nonsense"}`})
	return fake
}

func open(t *testing.T, urls ...string) *Registry {
	r, err := New(&config.Registry{URLs: urls}, threeTimes, quiet)
	if err != nil {
		t.Fatal(err)
	}
	r.lagPause = time.Millisecond
	return r
}

const avroRecord = "\x00\x00\x00\x00\x02\x02\x0e"

func TestUnframe(t *testing.T) {
	fake := seeded(t)
	stored, _ := fake.GetSchema("proto", 1)
	guid, err := hex.DecodeString(strings.ReplaceAll(stored.GUID, "-", ""))
	if err != nil {
		t.Fatal(err)
	}
	r := open(t, fake.URL())
	for _, c := range []struct {
		name, data, header string
		kind               codec.Kind // of field n
		n                  int64
		unreadable         string
	}{
		{name: "Avro", data: avroRecord, kind: codec.Int, n: 7},
		{name: "first message", data: "\x00\x00\x00\x00\x04\x00\x08\x0e", kind: codec.Int, n: 14},
		{name: "nested message", data: "\x00\x00\x00\x00\x04\x04\x02\x00\x08\x0e", kind: codec.Int, n: 7},
		{name: "empty message", data: "\x00\x00\x00\x00\x04\x00", kind: codec.Int},
		{name: "declared JSON field", data: "\x00\x00\x00\x00\x06{}", kind: codec.Null},
		{name: "id in a header", data: "\x02\x0e", header: "\x00\x00\x00\x00\x02", kind: codec.Int, n: 7},
		{name: "GUID in a header", data: "\x08\x0e", header: "\x01" + string(guid) + "\x04\x02\x00", kind: codec.Int, n: 7},
		{name: "empty", unreadable: "0 bytes are too few"},
		{name: "short", data: "\x00\x00\x00", unreadable: "3 bytes are too few"},
		{name: "not framed", data: `{"n":1}`, unreadable: "begins with byte 0x7b"},
		{name: "unknown id", data: "\x00\x00\x00\x00\x63", unreadable: "no schema 99"},
		{name: "negative id", data: "\x00\xff\xff\xff\xff", unreadable: "no schema"},
		{name: "bad schema", data: "\x00\x00\x00\x00\x07", unreadable: "schema 7 cannot be used"},
		{name: "no indexes", data: "\x00\x00\x00\x00\x04", unreadable: "malformed"},
		{name: "too many indexes", data: "\x00\x00\x00\x00\x04\xfe\xff\xff\x0f", unreadable: "malformed"},
		{name: "no such message", data: "\x00\x00\x00\x00\x04\x02\x12", unreadable: "no message"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var header []byte
			if c.header != "" {
				header = []byte(c.header)
			}
			payload, err := r.Unframe(t.Context(), []byte(c.data), header)
			if c.unreadable != "" {
				if !errors.As(err, new(Unreadable)) || !strings.Contains(err.Error(), c.unreadable) {
					t.Fatalf("got error %v", err)
				}
				return
			}
			if err != nil || payload.Data == nil {
				t.Fatalf("got %v, %v", payload, err)
			}
			decoded, err := payload.Schema.NewReader(codec.Selection{Fields: []string{"n"}}).Read(payload.Data)
			if err != nil || decoded.Fields[0].Kind != c.kind || decoded.Fields[0].Int != c.n {
				t.Fatalf("got %+v, %v", decoded, err)
			}
			if again, _ := r.Unframe(t.Context(), []byte(c.data), header); again.Schema != payload.Schema {
				t.Error("the schema is not cached")
			}
		})
	}
}

func TestOutageIsNotABadRecord(t *testing.T) {
	for _, answer := range []struct {
		status int
		body   string
	}{
		{500, `{"error_code":50001}`}, {503, ""}, {401, ""}, {403, `{"error_code":40301}`}, {429, ""},
		{404, "<html>"}, {404, `{"error_code":404}`}, {200, "<html>"}, {200, "{}"},
	} {
		for _, path := range []string{"/schemas/", "/subjects/"} {
			t.Run(fmt.Sprint(answer, path), func(t *testing.T) {
				fake := seeded(t)
				var faults atomic.Int32
				faults.Store(6)
				fake.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
					if !strings.HasPrefix(request.URL.Path, path) || faults.Add(-1) < 0 {
						return false
					}
					http.Error(w, answer.body, answer.status)
					return true
				})
				r := open(t, fake.URL())
				if _, err := r.Unframe(t.Context(), []byte(avroRecord), nil); err == nil || errors.As(err, new(Unreadable)) {
					t.Fatalf("after the last retry, got %v", err)
				}
				if _, err := r.Unframe(t.Context(), []byte(avroRecord), nil); err != nil {
					t.Fatalf("once it passed, got %v", err)
				}
			})
		}
	}
}

func TestOtherURLsAreTried(t *testing.T) {
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer failing.Close()
	dropping := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dropping.Close()
	if _, err := open(t, dropping.URL, failing.URL, seeded(t).URL()).Unframe(t.Context(), []byte(avroRecord), nil); err != nil {
		t.Error(err)
	}
}

func TestUnknownIDIsRememberedForAWhile(t *testing.T) {
	fake := seeded(t)
	r, frame := open(t, fake.URL()), []byte("\x00\x00\x00\x00\x63")
	_, first := r.Unframe(t.Context(), frame, nil)
	fake.SeedSchema("late", 1, 99, sr.Schema{Schema: `"null"`})
	_, second := r.Unframe(t.Context(), frame, nil)
	r.now = func() time.Time { return time.Now().Add(missLifetime) }
	_, third := r.Unframe(t.Context(), frame, nil)
	if first == nil || second == nil || third != nil {
		t.Errorf("got %v, then %v, then %v", first, second, third)
	}
}

// answerWith has a fake give one answer under a path, for as long as more says so.
func answerWith(fake *srfake.Registry, path string, status int, body string, more func() bool) {
	fake.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.Contains(request.URL.Path, path) || !more() {
			return false
		}
		http.Error(w, body, status)
		return true
	})
}

func always() bool { return true }

func TestServerThatLagsMakesNoBadRecord(t *testing.T) {
	for _, path := range []string{"/schemas/ids/", "/subjects/"} {
		late, stuck := seeded(t), seeded(t)
		var asked atomic.Int32
		answerWith(late, path, 404, `{"error_code":40403}`, func() bool { return asked.Add(1) <= lagPauses })
		answerWith(stuck, path, 404, `{"error_code":40403}`, always)
		beside := open(t, stuck.URL(), seeded(t).URL())
		beside.trustedUntil = time.Now().Add(time.Hour)
		for _, r := range []*Registry{open(t, late.URL()), beside} {
			if _, err := r.Unframe(t.Context(), []byte(avroRecord), nil); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestNoiseIsWaitedForOnce(t *testing.T) {
	fake := seeded(t)
	var asked atomic.Int32
	answerWith(fake, "/schemas/ids/", 404, `{"error_code":40403}`, func() bool { return asked.Add(1) > 0 })
	r := open(t, fake.URL())
	for id := range uint32(5) {
		if _, err := r.Unframe(t.Context(), Frame(100+id, nil), nil); !errors.As(err, new(Unreadable)) {
			t.Fatal(err)
		}
	}
	if got := asked.Load(); got != 5+lagPauses {
		t.Errorf("it asked %d times", got)
	}
}

// Confluent's registry gives this answer for a path that it lacks, and for an id that is no Java int.
func TestRequestThatARegistryDoesNotKnowIsNoOutage(t *testing.T) {
	const unknown = `{"error_code":404,"message":"HTTP 404 Not Found"}`
	guid := []byte("\x01sixteen bytes or more")
	fake := seeded(t)
	for _, path := range []string{"/schemas/guids/", "/schemas/ids/2/subjects", "/schemas/ids/2147483648"} {
		answerWith(fake, path, 404, unknown, always)
	}
	r := open(t, fake.URL())
	for _, frame := range [][]byte{guid, Frame(1<<31, nil)} {
		if _, err := r.Unframe(t.Context(), frame, nil); !errors.As(err, new(Unreadable)) {
			t.Errorf("%q gave %v", frame, err)
		}
	}
	if under, err := r.IsUnder(t.Context(), []byte(avroRecord), "avro"); under || err != nil {
		t.Errorf("got %t, %v", under, err)
	}

	answerWith(fake, "/", 404, unknown, always) // now it is a proxy that answers
	if _, err := open(t, fake.URL()).Unframe(t.Context(), guid, nil); err == nil || errors.As(err, new(Unreadable)) {
		t.Errorf("an outage gave %v", err)
	}
}

func TestReplyIsBounded(t *testing.T) {
	fake := seeded(t)
	answerWith(fake, "/", 200, strings.Repeat(" ", maxReplyBytes), always) // and a newline
	if _, err := open(t, fake.URL()).Unframe(t.Context(), []byte(avroRecord), nil); err == nil || !strings.Contains(err.Error(), "more than 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestCheck(t *testing.T) {
	basic, bearer := seeded(t, srfake.WithAuth("Basic YXBwOmNhbmFyeQ==")).URL(), seeded(t, srfake.WithAuth("Bearer canary")).URL()
	serveTLS := func(auth tls.ClientAuthType) *httptest.Server {
		server := httptest.NewUnstartedServer(seeded(t).Handler())
		server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: auth}, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	secure, mutual := serveTLS(tls.NoClientCert), serveTLS(tls.RequireAnyClientCert)
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	for _, c := range []struct {
		url      string
		settings config.Registry
		says     string
	}{
		{basic, config.Registry{Username: "app", Password: "canary"}, ""},
		{basic, config.Registry{Username: "app", Password: "canary2"}, `password for "app" is wrong`},
		{basic, config.Registry{}, "requires a user name"},
		{bearer, config.Registry{Token: "canary"}, ""},
		{bearer, config.Registry{Token: "canary2"}, "refused the bearer token"},
		{secure.URL, config.Registry{TLS: &tls.Config{RootCAs: roots}}, ""},
		{secure.URL, config.Registry{}, "not signed by a trusted CA"},
		{secure.URL, config.Registry{TLS: &tls.Config{RootCAs: roots, ServerName: "other.invalid"}}, "not for this host name"},
		{mutual.URL, config.Registry{TLS: &tls.Config{RootCAs: roots}}, "client certificate"},
		{strings.Replace(basic, "http", "https", 1), config.Registry{}, "expects plain text"},
		{strings.Replace(secure.URL, "https", "http", 1), config.Registry{}, "check the URL's scheme"},
		{seeded(t).URL() + "/wrong", config.Registry{}, "not a schema registry"},
	} {
		c.settings.URLs = []string{c.url}
		err := Check(context.Background(), &c.settings, threeTimes, quiet)
		if text := fmt.Sprint(err); (err == nil) != (c.says == "") || !strings.Contains(text, c.says) || strings.Contains(text, "canary") {
			t.Errorf("want %q, got %v", c.says, err)
		}
	}
}

func TestDeclaredFields(t *testing.T) {
	references := map[string]string{"https://example.test/s/b.json": `{"$defs":{"a/b":{"properties":{"far":{}},"$ref":"#"}}}`}
	for definition, want := range map[string][]string{
		`true`: nil,
		`{"properties":{"a":{"properties":{"inner":{}}},"b":{}}}`:                           {"a", "b"},
		`{"$ref":"#/definitions/x","definitions":{"x":{"properties":{"a":{}},"$ref":"#"}}}`: {"a"},
		`{"oneOf":[{"type":"null"},{"properties":{"a":{}}},{"$ref":"b.json#/$defs/a~1b"}]}`: {"a", "far"},
		`{"$ref":"missing.json"}`: nil,
	} {
		if got, err := declaredFields(definition, references); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", definition, got, err)
		}
	}
}
