package cdclog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
)

// The state directory's content.
const (
	positionsFile    = "positions"
	schemaFile       = "schema"
	damagedDirectory = "damaged"
)

const (
	// saveInterval bounds how often positions are written, and so what a crash repeats.
	saveInterval   = 250 * time.Millisecond
	surveyInterval = time.Second
	// nagInterval is how often a lasting trouble is logged.
	nagInterval = time.Minute
)

// A keeper saves what has been committed and then deletes the segments that this finishes. It also
// watches the directory, since the reader does not while the broker is down.
type keeper struct {
	directory, stateDirectory string
	ledger                    *ledger
	history                   *history
	space                     *space
	counters                  *counters
	log                       *slog.Logger

	// What a failed save left undone is kept for the next.
	announced   announced
	schemaStale bool
	unsaved     *positions
	ended       []mark
}

func (k *keeper) run(ctx context.Context) {
	var naggedAt time.Time
	for tick := 1; functions.Sleep(ctx, functions.UntilBeat(saveInterval)); tick++ {
		if tick%int(surveyInterval/saveInterval) == 0 {
			k.survey()
		}
		err := k.save()
		if k.counters.unsaved.Store(&err); err != nil && time.Since(naggedAt) > nagInterval {
			naggedAt = time.Now()
			k.log.Error("cdc_raw will fill until this is mended", "error", err)
		}
	}
}

// survey records which segments exist and hold changes, so that it shows if one goes missing.
func (k *keeper) survey() {
	segments, err := listSegments(k.directory)
	if err != nil {
		return // the reader reports it
	}
	for _, s := range segments {
		k.ledger.learn(s.Segment, func(r *record) { r.Indexed = r.Indexed || s.hasIndex })
	}
	k.space.measured(len(segments), usedBytes(k.directory), time.Now())
}

// save writes the schema, then the positions that depend on it, and only then deletes.
func (k *keeper) save() error {
	settled := k.ledger.settle()
	k.ended = append(k.ended, settled.ended...)
	if settled.positions != nil {
		k.unsaved = settled.positions
	}
	if settled.announced != nil {
		k.announced, k.schemaStale = settled.announced, true
	}
	if content := k.history.unsaved(k.announced, k.schemaStale); content != nil {
		err := writeStateFile(filepath.Join(k.stateDirectory, schemaFile), content)
		if k.schemaStale = err != nil; err != nil {
			return fmt.Errorf("saving the schema history: %w", err)
		}
	}
	if k.unsaved != nil {
		if err := writeStateFile(filepath.Join(k.stateDirectory, positionsFile), k.unsaved); err != nil {
			return fmt.Errorf("saving the position: %w", err)
		}
		k.history.forget(oldestUnfinished(k.unsaved), k.announced)
		k.unsaved = nil
	}
	k.counters.saved.Store(&settled.position)
	for ; len(k.ended) > 0; k.ended = k.ended[1:] {
		if err := k.dispose(k.ended[0]); err != nil {
			return fmt.Errorf("removing a finished segment: %w", err)
		}
	}
	return nil
}

// oldestUnfinished returns 0 if there is none.
func oldestUnfinished(p *positions) (oldest int64) {
	for id, r := range p.Segments {
		if !r.Finished && (oldest == 0 || id < oldest) {
			oldest = id
		}
	}
	return oldest
}

func (k *keeper) dispose(m mark) error {
	r, _ := k.ledger.lookUp(m.segment.ID)
	if m.fate == finished {
		if r.Damaged {
			if err := k.setAside(m.segment); err != nil {
				return err
			}
		}
		if err := removeIfPresent(filepath.Join(k.directory, m.segment.String())); err != nil {
			return err
		}
		k.counters.deleted.Add(1)
	}
	if m.fate == finished || r.Indexed {
		if err := removeIfPresent(filepath.Join(k.directory, m.segment.IndexName())); err != nil {
			return err
		}
	}
	k.ledger.disposed(m.segment.ID)
	return nil
}

// setAside copies a segment and its index to the state directory, which may be on another volume.
func (k *keeper) setAside(segment commitlog.Segment) error {
	aside := filepath.Join(k.stateDirectory, damagedDirectory)
	if err := errors.Join(os.MkdirAll(aside, 0o700), syncDirectory(k.stateDirectory)); err != nil {
		return err
	}
	for _, name := range []string{segment.String(), segment.IndexName()} {
		original, err := os.Open(filepath.Join(k.directory, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		err = replaceFile(filepath.Join(aside, name), func(f *os.File) error {
			_, err := io.Copy(f, original)
			return err
		})
		if err = errors.Join(err, original.Close()); err != nil {
			return err
		}
	}
	k.log.Warn("a damaged segment was set aside", "path", filepath.Join(aside, segment.String()))
	return nil
}
