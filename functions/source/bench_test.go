package source

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"testing"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
)

var errReplayed = errors.New("there are no more entries")

// A replay is a backlog of one change to partition after partition. It has every row, and discards what is published.
type replay struct {
	*rig
	entry Entry
	row   *StoredRow
	left  int
}

func (r *replay) Next(context.Context) (*Entry, error) {
	if r.left--; r.left < 0 {
		return nil, errReplayed
	}
	u := &r.entry.Updates[0]
	binary.BigEndian.PutUint32(u.Key, uint32(r.left))
	copy(u.KeyValues[0], u.Key)
	return &r.entry, nil
}

func (r *replay) Commit(Position) {}

func (r *replay) Read(_ context.Context, _ Selection, visit func(*StoredRow) bool) error {
	visit(r.row)
	return nil
}

func (r *replay) Publish(_ context.Context, _ []functions.Outgoing, done func(error)) error {
	done(nil)
	return nil
}

func BenchmarkBacklog(b *testing.B) {
	for _, c := range []Capture{{Content: "change", Format: "json"}, {Content: "change", Format: "avro"}, {Content: "row", Format: "json"}} {
		b.Run(c.Content+"/"+c.Format, func(b *testing.B) {
			r := &replay{
				rig: new(rig), entry: Entry{Updates: []commitlog.Update{update(1, 1, "some text", 1)}, More: true},
				row: stored(1, 1, "some text", 1), left: b.N,
			}
			o := Options{Settings: settingsFor(c), Log: r, Rows: r, Publisher: r, Stats: new(Stats), Logger: slog.New(slog.DiscardHandler)}
			b.ReportAllocs()
			if err := Run(b.Context(), o); !errors.Is(err, errReplayed) || o.Stats.Published.Load() != int64(b.N) {
				b.Fatalf("published %d of %d: %v", o.Stats.Published.Load(), b.N, err)
			}
		})
	}
}
