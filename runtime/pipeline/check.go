package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"cqlflow/codec/spelling"
	"cqlflow/functions/sink"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/check"
	"cqlflow/runtime/config"
	"cqlflow/runtime/ops"
)

// CheckOptions says how far Check goes.
type CheckOptions struct {
	Offline bool
	Schema  sink.Schema   // stands in for Cassandra when Offline, or is nil
	Sample  int           // messages of each topic to run through the mapping
	Timeout time.Duration // for each step
}

// An inspection is one check under way.
type inspection struct {
	*Pipeline
	CheckOptions
	report check.Report

	mu       sync.Mutex // the servers are met side by side
	findings []check.Problem

	connected bool              // to Cassandra
	grants    *cassandra.Grants // nil if not known
	broker    Client            // nil if it cannot be used
	decodes   bool              // any registry can be used
}

var quiet = slog.New(slog.DiscardHandler)

// ReportOf is the check of a file that could not be read.
func ReportOf(path string, problems config.Problems) *check.Report {
	in := &inspection{report: check.Report{File: path}}
	in.add(problems...)
	return in.finish()
}

// Check finds all that would keep the pipeline from working, in place of Open. It changes nothing on
// any server or disk, and waits for no outage to end.
func (p *Pipeline) Check(ctx context.Context, path string, problems config.Problems, o CheckOptions) *check.Report {
	in := &inspection{Pipeline: p, CheckOptions: o, report: check.Report{File: path, Kind: "sink"}}
	in.add(problems...)
	p.Log = slog.New(warnings{in})
	p.Config.Sink.Retry.MaxRetries = 0
	meet, rest := in.meetSink, in.checkSink
	if s := p.Config.Source; s != nil {
		in.report.Kind, s.Retry.MaxRetries = "source", 0
		meet, rest = in.meetSource, in.checkSource
	}
	var brokers []check.Server
	var meeting sync.WaitGroup
	cfg := *p.Config // of which meet may change the datacenter
	meeting.Go(func() { brokers = in.meetBroker(ctx, cfg, !o.Offline && problems.SpareBroker()) })
	meet(ctx)
	meeting.Wait()
	if in.broker != nil {
		defer in.broker.Close()
	}
	in.report.Servers = append(in.report.Servers, brokers...)
	rest(ctx)
	return in.finish()
}

func (in *inspection) finish() *check.Report {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.report.Problems = slices.Compact(slices.SortedFunc(slices.Values(in.findings), func(a, b check.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Message, b.Message))
	}))
	return &in.report
}

func (in *inspection) add(problems ...config.Problem) {
	for _, p := range problems {
		if p.Warning {
			in.record(check.Warning, p)
		} else {
			in.record(check.Error, p)
		}
	}
}

func (in *inspection) record(severity check.Severity, p config.Problem) {
	in.mu.Lock()
	defer in.mu.Unlock()
	message := ops.Printable(strings.ReplaceAll(p.Message, "\n", "; "))
	in.findings = append(in.findings, check.Problem{Severity: severity, File: p.File, Line: p.Line, Key: ops.Printable(p.Key), Message: message})
}

func (in *inspection) note(severity check.Severity, key, format string, args ...any) {
	in.record(severity, in.Config.Problem(key, fmt.Sprintf(format, args...), false))
}

// unreachable reports a server that did not answer, and returns its status.
func (in *inspection) unreachable(key, server string, err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s (--timeout)", in.Timeout)
	}
	in.note(check.Failure, key, "cannot reach %s; check the address, and that it is running: %v", server, err)
	return "unreachable"
}

// The statuses of a server or a topic.
const (
	fine       = "ok"
	refusing   = "refused"
	notChecked = "not checked"
)

// meetCassandra connects and opens the tables as a run would, and then calls more.
func (in *inspection) meetCassandra(ctx context.Context, more func(context.Context) error) {
	settings := &in.Config.Cassandra
	server := check.Server{Name: "Cassandra", Address: strings.Join(settings.ContactPoints, ","), Status: notChecked}
	key := "contactPoints"
	if settings.Astra != nil {
		key, server.Address = "cloud.secureConnectBundle", settings.Astra.MetadataAddress
	}
	defer func() { in.report.Servers = append(in.report.Servers, server) }()
	if !in.Config.CanReachCassandra() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	problems, err := in.connect(ctx)
	if in.cluster == nil && len(problems) == 1 && problems[0].Key == datacenterKey {
		problems, err = in.tryAnotherDatacenter(ctx, problems[0])
	}
	in.add(problems...)
	if err == nil && in.cluster != nil {
		if err = more(ctx); err == nil {
			in.connected = true
			in.readGrants(ctx)
		}
	}
	switch {
	case err != nil:
		server.Status = in.unreachable(key, "Cassandra", cmp.Or(ctx.Err(), err))
	case in.cluster == nil:
		server.Status = refusing
	default:
		server.Status = fine
	}
}

const datacenterKey = "loadBalancing.localDc"

// tryAnotherDatacenter keeps a wrong one from hiding what is wrong with the tables.
func (in *inspection) tryAnotherDatacenter(ctx context.Context, wrong config.Problem) (config.Problems, error) {
	settings := &in.Config.Cassandra
	names, err := datacenters(ctx, *settings)
	if err != nil {
		return config.Problems{wrong}, err
	}
	nearest := spelling.Nearest(settings.LocalDC, names)
	wrong.Message += didYouMean(nearest)
	settings.LocalDC = cmp.Or(nearest, names[0])
	problems, err := in.connect(ctx)
	return append(problems, wrong), err
}

// datacenters lists the cluster's, with that of the first contact point first.
func datacenters(ctx context.Context, settings config.Cassandra) ([]string, error) {
	node := cassandra.NewNode(settings, quiet)
	defer node.Close()
	names, err := node.Datacenters(ctx)
	if err == nil && len(names) == 0 {
		err = errors.New("the node names no datacenter")
	}
	return names, err
}

func (in *inspection) readGrants(ctx context.Context) {
	if grants, err := in.cluster.Grants(ctx); err == nil {
		in.grants = grants
	} else {
		in.note(check.Warning, "auth.username", "cannot list this role's permissions, so they are not checked: %v", err)
	}
}

// warnings is a log that turns what start-up warns of into problems.
type warnings struct{ *inspection }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w warnings) WithGroup(string) slog.Handler                  { return w }

func (w warnings) Handle(_ context.Context, r slog.Record) error {
	key, message := "", r.Message
	for a := range r.Attrs {
		if a.Key == "key" || a.Key == "section" {
			key = a.Value.String()
		} else {
			message += " (" + a.Key + ": " + a.Value.String() + ")"
		}
	}
	w.note(check.Warning, key, "%s", message)
	return nil
}
