package integration

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"cqlflow/integration/servers"
)

// canary is a secret that must never be printed.
const canary = "canary-7e41d09c"

// keys are changes to a job's settings. A nil value removes its key.
type keys map[string]any

func (k keys) and(more keys) keys {
	all := maps.Clone(k)
	maps.Copy(all, more)
	return all
}

// with returns a copy of the job for a subtest.
func (j *job) with(t testing.TB, changes keys) *job {
	changed := *j
	changed.t, changed.configs = t, keys(j.configs).and(changes)
	maps.DeleteFunc(changed.configs, func(_ string, value any) bool { return value == nil })
	return &changed
}

// newLoginJob returns a job with one topic and table, and with the settings that its node demands.
func newLoginJob(t *testing.T, m mode, node *servers.Cassandra) *job {
	j := newJob(t, m, node)
	j.simple("id text PRIMARY KEY, n int", "id=key, n=value")
	if pki := node.PKI; pki != nil {
		maps.Copy(j.configs, keys{
			"auth.username": node.Username, "auth.password": node.Password,
			"ssl.provider": "JDK", "ssl.truststore.path": pki.CAFile, "ssl.keystore.path": pki.Client.KeyAndCertFile,
		})
	}
	return j
}

// wantWrite requires that the sink moves a new record into its table, and returns what it printed.
func (j *job) wantWrite(args ...string) string {
	j.t.Helper()
	id := rand.Text()
	j.send(j.topics[0], msg(id, "1"))
	output := cqlflow(j.t, 0, append([]string{"run", j.file(), "--until-idle", "50ms"}, args...)...)
	j.wantRows(j.t, "n FROM $ks.t WHERE id = '"+id+"'", `{"n": 1}`)
	return output
}

// wantRefusal requires that the sink fails at start, without taking the fault for an outage, and returns what it printed.
func (j *job) wantRefusal(args ...string) string {
	j.t.Helper()
	p := startProcess(j.t, "", append([]string{"run", j.file(), "--until-idle", "50ms", "--set", "retry.maxRetries=1"}, args...)...)
	eventually(j.t, "cqlflow to exit", func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	output := p.text()
	if code := p.cmd.ProcessState.ExitCode(); code != 1 && code != 2 || strings.Contains(output, "waiting") || strings.Contains(output, "panic") {
		j.t.Errorf("exit code %d, want a refusal at the first attempt", code)
	}
	return output
}

type loginCase struct {
	name    string
	changes keys
	refusal []string // parts of the error; nil if the login is right
}

func tryLogins(t *testing.T, j *job, cases []loginCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if changed := j.with(t, c.changes); c.refusal == nil {
				changed.wantWrite()
			} else {
				wantAll(t, changed.wantRefusal(), c.refusal...)
			}
		})
	}
}

func fileContent(t testing.TB, path string) []byte {
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func inBase64(content []byte) string { return "base64:" + base64.StdEncoding.EncodeToString(content) }

// A tlsFront ends its clients' TLS, and relays what they say to a secure node.
type tlsFront struct {
	address string

	mu    sync.Mutex
	names []string
}

func newTLSFront(t *testing.T, settings *tls.Config, node *servers.Cassandra) *tlsFront {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", settings)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	f := &tlsFront{address: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go f.relay(client.(*tls.Conn), node)
		}
	}()
	return f
}

func (f *tlsFront) relay(client *tls.Conn, node *servers.Cassandra) {
	defer client.Close()
	if client.Handshake() != nil {
		return
	}
	f.mu.Lock()
	f.names = append(f.names, client.ConnectionState().ServerName)
	f.mu.Unlock()
	server, err := tls.Dial("tcp", node.Address, node.PKI.ClientTLS())
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// serverNames returns the name that each connection asked for.
func (f *tlsFront) serverNames() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.names)
}

func portOf(t testing.TB, address string) string {
	_, port, err := net.SplitHostPort(address)
	check(t, err)
	return port
}
