package main

import (
	"encoding/json"
	"net"
	"strings"
	"testing"
)

func (r result) holds(t *testing.T, code int, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if r.code != code || !strings.Contains(r.stdout+r.stderr, part) {
			t.Errorf("want exit code %d and %q, got %d and\n%s%s", code, part, r.code, r.stdout, r.stderr)
		}
	}
}

// silentServer takes connections and never answers.
func silentServer(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestCheckOffline(t *testing.T) {
	cqlflow(t, "", "check", ordersFile, "--offline").holds(t, 0, "orders -> shop.orders", "orders-dlq", "not checked", "orders.yaml: no problems")
	cqlflow(t, "", "check", ordersFile, "--schema", ordersSchema).holds(t, 0, "INSERT INTO shop.orders (id, customer", "DELETE FROM shop.orders")
	cqlflow(t, "", "check", "../../configs/orders-changes.yaml", "--offline").holds(t, 0, "shop.orders -> order-changes", "no problems")
	cqlflow(t, "", "check", "../../configs/secure.yaml", "--offline").holds(t, 0, "no problems")
	cqlflow(t, "", "check", ordersFile, "--offline", "--set", "verbos=true").holds(t, 0, "warning: verbos: unknown key; did you mean verbose?", "1 warning")
}

func TestCheckAsJSON(t *testing.T) {
	type problem struct {
		Severity, Key, Message string
		Line                   int
	}
	for text, want := range map[string]problem{
		"topic.a.ks.t:\n  mapping: id=key\n  tll: 5\n": {"error", "topic.a.ks.t.tll", "did you mean topic.a.ks.t.ttl?", 3},
		"name: a\n\tinputs: b\n":                       {"error", "", "tab", 2},
	} {
		r := cqlflow(t, "", "check", save(t, "f.yaml", text), "--offline", "--json")
		var report struct {
			OK       bool
			Problems []problem
		}
		if err := json.Unmarshal([]byte(r.stdout), &report); err != nil || r.code != exitUsage || report.OK || len(report.Problems) != 1 {
			t.Fatalf("%v in %+v", err, r)
		}
		got := report.Problems[0]
		if strings.Contains(got.Message, want.Message) {
			got.Message = want.Message
		}
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	cqlflow(t, "", "check", ordersFile, "--offline", "--json").holds(t, 0, `"ok": true`, `"problems": []`)
}

func TestCheckGivesUpOnSilentServers(t *testing.T) {
	silent := silentServer(t)
	file := save(t, "f.yaml", "contactPoints: "+silent+"\ntopic.a.ks.t.mapping: id=key\n")
	check := func(more ...string) result {
		return cqlflow(t, "", append([]string{"check", file, "--timeout", "200ms"}, more...)...)
	}
	check("--set", "kafka.bootstrap.servers="+silent, "--set", "schema.registry.url=http://"+silent).holds(t, exitFailure,
		"f.yaml:1: contactPoints: cannot reach Cassandra", "cannot reach Kafka", "cannot reach the schema registry", "no answer within 200ms", "3 failures")
	check("--set", "pulsar.serviceUrl=pulsar://"+silent, "--set", "topic.a.ks.t.ttl=x").holds(t, exitUsage, "cannot reach Pulsar", "1 error, 2 failures")
	// A broker whose settings are wrong is sent nothing.
	check("--set", "kafka.bootstrap.servers="+silent, "--set", "kafka.security.protocol=SLL").holds(t, exitUsage, "not checked", "1 error, 1 failure\n")
}

func TestBadUsageOfCheckAndInit(t *testing.T) {
	for message, args := range map[string][]string{
		"from 1 to 1000":           {"check", ordersFile, "--offline", "--sample", "0"},
		"cannot go with --offline": {"check", ordersFile, "--offline", "--sample", "1"},
		"a positive time":          {"check", ordersFile, "--offline", "--timeout", "0"},
		"are for sinks":            {"check", "../../configs/orders-changes.yaml", "--schema", ordersSchema},
		"say sink or source":       {"init", "snk", "shop.orders"},
		"is not KEYSPACE.TABLE":    {"init", "sink", "orders"},
		"did you mean port?":       {"init", "sink", "shop.orders", "--cassandra", silentServer(t), "--set", "prot=1"},
		"either Pulsar or Kafka":   {"init", "sink", "shop.orders", "--cassandra", silentServer(t), "--kafka", "a:1", "--pulsar", "pulsar://a"},
	} {
		t.Run(message, func(t *testing.T) { cqlflow(t, "", args...).want(t, exitUsage, "", message) })
	}
}

func TestSchemaIsJSON(t *testing.T) {
	if r := cqlflow(t, "", "schema"); r.code != 0 || !json.Valid([]byte(r.stdout)) || !strings.Contains(r.stdout, `"contactPoints"`) {
		t.Errorf("exit code %d, and %.200s", r.code, r.stdout)
	}
}
