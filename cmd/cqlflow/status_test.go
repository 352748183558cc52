package main

import (
	"context"
	"encoding/json"
	"net"
	"strings"
	"testing"

	"cqlflow/runtime/ops"
)

// vacantAddress returns one at which nothing listens, and makes it the commands' default.
func vacantAddress(t *testing.T) string {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	t.Setenv("CQLFLOW_CFG_HTTP_ADDRESS", taken.Addr().String())
	return taken.Addr().String()
}

func servePipeline(t *testing.T, p ops.Pipeline) {
	server, err := ops.Serve(vacantAddress(t), ops.NewMonitor(t.Context(), "v1", []func() ops.Pipeline{func() ops.Pipeline { return p }}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
}

func TestHealth(t *testing.T) {
	address := vacantAddress(t)
	cqlflow(t, "", "health").want(t, exitFailure, "", "no cqlflow is listening at "+address)
	servePipeline(t, ops.Pipeline{Name: "orders", State: ops.Running})
	cqlflow(t, "", "health").want(t, 0, "ready\n", "")
	servePipeline(t, ops.Pipeline{Name: "orders", State: ops.Stuck, Reason: "waiting for Cassandra"})
	cqlflow(t, "", "health").want(t, exitFailure, "", "not ready: orders is stuck: waiting for Cassandra")
}

func TestStatus(t *testing.T) {
	address := vacantAddress(t)
	cqlflow(t, "", "status").want(t, exitFailure, "", "no cqlflow is listening at "+address)
	servePipeline(t, ops.Pipeline{Name: "orders", Kind: "sink", Broker: "kafka", State: ops.Running, Records: 7})
	if r := cqlflow(t, "", "status"); r.code != 0 || !strings.Contains(r.stdout, "orders, a sink on kafka, is running\n") {
		t.Errorf("got %+v", r)
	}
	var status struct{ Pipelines []struct{ Records int } }
	if r := cqlflow(t, "", "status", "--json"); json.Unmarshal([]byte(r.stdout), &status) != nil || status.Pipelines[0].Records != 7 {
		t.Errorf("got %+v", r)
	}
}

// frames ends a watch after its second frame.
type frames struct {
	seen []string
	stop func()
}

func (f *frames) Write(frame []byte) (int, error) {
	if f.seen = append(f.seen, string(frame)); len(f.seen) == 2 {
		f.stop()
	}
	return len(frame), nil
}

func TestStatusWatchIntoAPipe(t *testing.T) {
	servePipeline(t, ops.Pipeline{Name: "orders", State: ops.Running})
	ctx, stop := context.WithCancel(t.Context())
	out, root := &frames{stop: stop}, newRoot()
	root.SetArgs([]string{"status", "--watch"})
	root.SetOut(out)
	if code := execute(ctx, root); code != 0 || len(out.seen) != 2 || !strings.Contains(out.seen[1], "orders") || strings.Contains(out.seen[1], "\x1b") {
		t.Errorf("exit code %d after %q", code, out.seen)
	}
}
