package pipeline

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"

	"cqlflow/runtime/config"
	"cqlflow/runtime/ops"
)

// startWebhook fails its first requests, and passes on the bodies of the rest.
func startWebhook(t *testing.T, failures int32) (config.Secret, chan map[string]any) {
	bodies := make(chan map[string]any, 10)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body map[string]any
		if requests.Add(1) <= failures || r.Method != http.MethodPost || json.NewDecoder(r.Body).Decode(&body) != nil {
			http.Redirect(w, r, r.URL.Path, http.StatusFound)
			return
		}
		bodies <- body
	}))
	t.Cleanup(server.Close)
	return config.Secret(server.URL + "/canary"), bodies
}

func TestGivingUpIsToldOnce(t *testing.T) {
	t.Parallel()
	address, bodies := startWebhook(t, 1)
	p := newWatched(config.Ops{Webhook: address})
	_ = p.supervise(t.Context(), func(bool) error { return fmt.Errorf("<!channel> & %w", errOutage) })
	if len(bodies) != 1 {
		t.Fatalf("%d notices", len(bodies))
	}
	body := <-bodies
	if body["event"] != "gaveUp" || body["pipeline"] != "orders" || body["reason"] != "<!channel> & an outage" ||
		!strings.HasSuffix(body["text"].(string), "orders has given up: &lt;!channel&gt; &amp; an outage") {
		t.Errorf("got %v", body)
	}
}

func TestAFailedWebhookIsLoggedWithoutItsAddress(t *testing.T) {
	t.Parallel()
	refusing, _ := startWebhook(t, 100)
	closed := httptest.NewServer(nil)
	closed.Close()
	for address, want := range map[config.Secret]string{refusing: "HTTP 302", config.Secret(closed.URL + "/canary"): "refused"} {
		p := newWatched(config.Ops{Webhook: address})
		p.notify(t.Context(), notice{})
		if logged := fmt.Sprint(p.Snapshot().Errors); !strings.Contains(logged, want) || strings.Contains(logged, "canary") || strings.Contains(logged, "127.0.0.1") {
			t.Errorf("logged %s", logged)
		}
	}
}

func TestCDCRawIsToldOncePerCrossing(t *testing.T) {
	address, bodies := startWebhook(t, 0)
	look := &lookout{Pipeline: newWatched(config.Ops{Webhook: address})}
	var told []int64
	for _, used := range []int64{10, 49, 50, 70, 49, 51, -1, 60, 20, 55} {
		var s ops.Pipeline
		if used >= 0 { // else the log is closed, as in a restart
			s.CDCRaw = &ops.CDCRaw{UsedBytes: used << 20, LimitBytes: 100 << 20}
		}
		look.inspect(t.Context(), s)
		look.tasks.Wait()
		for len(bodies) > 0 {
			if body := <-bodies; body["event"] != "cdcRawFilling" || body["reason"] != fmt.Sprintf("%d of 100 MiB used (%[1]d%%)", used) {
				t.Errorf("got %v", body)
			}
			told = append(told, used)
		}
	}
	if fmt.Sprint(told) != "[50 55]" {
		t.Errorf("told at %v", told)
	}
}

// A mailSession is what a mail server was told in one connection.
type mailSession struct {
	commands  []string
	encrypted bool
	data      string
}

func serveMail(connection net.Conn, security string, settings *tls.Config) (d mailSession) {
	defer connection.Close()
	text := textproto.NewConn(connection)
	encrypt := func() { text, d.encrypted = textproto.NewConn(tls.Server(connection, settings)), true }
	if security == "tls" {
		encrypt()
	}
	for reply := "220 ready"; text.PrintfLine("%s", reply) == nil; {
		if reply == "220 go on" {
			encrypt()
		} else if reply == "354 go on" {
			data, _ := text.ReadDotBytes()
			d.data, reply = string(data), "250 stored"
			continue
		}
		line, err := text.ReadLine()
		if err != nil {
			break
		}
		verb, _, _ := strings.Cut(line, " ")
		d.commands = append(d.commands, line)
		if reply = map[string]string{"STARTTLS": "220 go on", "AUTH": "235 welcome", "DATA": "354 go on", "QUIT": "221 bye"}[verb]; reply == "" {
			reply = "250 ok"
		}
		if verb == "EHLO" && security == "starttls" {
			reply = "250-hello\r\n250 STARTTLS"
		}
	}
	return d
}

func TestMail(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(web.Certificate())
	for _, c := range []struct {
		client, server, user string
		roots                *x509.CertPool
		refusal              string
	}{
		{client: "none", server: "none"},
		{client: "starttls", server: "starttls", user: "u", roots: trusted},
		{client: "tls", server: "tls", user: "u", roots: trusted},
		{client: "starttls", server: "none", user: "u", roots: trusted, refusal: "does not offer STARTTLS"},
		{client: "starttls", server: "starttls", user: "u", roots: x509.NewCertPool(), refusal: "certificate"},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		delivered := make(chan mailSession, 1)
		go func() {
			defer listener.Close()
			if connection, err := listener.Accept(); err == nil {
				delivered <- serveMail(connection, c.server, &tls.Config{Certificates: web.TLS.Certificates})
			}
		}()
		err = sendMail(t.Context(), &config.SMTP{
			Address: listener.Addr().String(), Security: c.client, Username: c.user, Password: "pw",
			From: &mail.Address{Address: "from@example.com"}, To: []*mail.Address{{Address: "a@example.com"}, {Address: "b@example.com"}},
		}, c.roots, &notice{Host: "db1", Pipeline: "Köln\r\nBcc: c@example.com", summary: "has given up", Reason: "é\n.\nQUIT"})
		d := <-delivered
		commands := strings.Join(d.commands, "\n")
		if c.refusal != "" {
			if !strings.Contains(fmt.Sprint(err), c.refusal) || strings.Contains(commands, "AUTH") || d.data != "" {
				t.Errorf("%+v: got %v after %+v", c, err, d)
			}
			continue
		}
		loggedIn := strings.Contains(commands, "AUTH PLAIN "+base64.StdEncoding.EncodeToString([]byte("\x00u\x00pw")))
		if err != nil || d.encrypted != (c.client != "none") || loggedIn != (c.user != "") ||
			!strings.Contains(commands, "MAIL FROM:<from@example.com>\nRCPT TO:<a@example.com>\nRCPT TO:<b@example.com>\nDATA") {
			t.Fatalf("%+v: got %v after %+v", c, err, d)
		}
		message, err := mail.ReadMessage(strings.NewReader(d.data))
		if err != nil {
			t.Fatal(err)
		}
		subject, _ := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
		body, _ := io.ReadAll(quotedprintable.NewReader(message.Body))
		if subject != `cqlflow on db1: Köln\r\nBcc: c@example.com has given up` || message.Header.Get("Bcc") != "" || !strings.HasSuffix(string(body), "é\n.\nQUIT\n") {
			t.Errorf("got %q and %q", subject, body)
		}
	}
}
