package sink

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"cqlflow/functions"
	"cqlflow/mapping"
)

// A drain takes every request at once.
type drain struct{ *fakeCassandra }

func (drain) Execute(context.Context, *Request) error { return nil }

// A spring delivers a number of records as fast as it is asked, and then stops the sink.
type spring struct {
	functions.Consumer
	assignment   *functions.Assignment
	messages     []mapping.Message
	timed        bool
	sent, wanted int
	stop         func()
}

func (s *spring) Receive(ctx context.Context) ([]functions.Record, error) {
	if s.sent >= s.wanted {
		s.assignment.Revoke() // so that the sink does not wait for a tie
		s.stop()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	records := make([]functions.Record, min(1000, s.wanted-s.sent))
	for i := range records {
		m := s.messages[s.sent%len(s.messages)]
		if s.timed {
			m.EventTime = someTime + int64(s.sent/50)
		}
		records[i] = functions.Record{Message: m, Assignment: s.assignment, Receipt: int64(s.sent), Size: len(m.Value.Data)}
		s.sent++
	}
	return records, nil
}

func (*spring) Ack(*functions.Assignment, int64) {}

// BenchmarkSink is the cost of one record from intake to acknowledgement, with its mapping.
func BenchmarkSink(b *testing.B) {
	for _, name := range []string{"clock", "event time"} {
		b.Run(name, func(b *testing.B) {
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			db, log := drain{newFakeCassandra(0)}, slog.New(slog.DiscardHandler)
			o := Options{Settings: testSettings("notes"), Database: db, Stats: new(Stats), Log: log, Consumer: &spring{
				assignment: functions.NewAssignment("in", time.Now(), functions.NewLease(time.Now().Add(time.Hour))),
				messages:   updates(50_000, 1), timed: name != "clock", wanted: b.N, stop: stop,
			}}
			o.MaxConcurrentRequests = 500
			var err error
			o.Catalog, _, err = NewCatalog(ctx, db, &o.Settings, log)
			want(b, "error", err, nil)
			b.ReportAllocs()
			b.ResetTimer()
			want(b, "error", Run(ctx, o), nil)
			if written := o.Stats.Written.Load(); written < int64(b.N)-1000 { // the last round may be passed over
				b.Errorf("%d of %d records were written", written, b.N)
			}
		})
	}
}
