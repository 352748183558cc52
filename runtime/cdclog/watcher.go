package cdclog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"cqlflow/functions"
)

// watchInterval is how often the node is asked whether its schema has changed. The log cannot be relied
// on for that, as the node keeps no segment for the sake of its DDL.
const watchInterval = 2 * time.Second

// A watcher keeps the history in step with the node. It does all the talking to the node, so that the log
// is decoded while the node is down, and a reader's deadline cancels no query.
type watcher struct {
	node      Node
	directory string
	history   *history
	retry     functions.Retry
	log       *slog.Logger

	hostID  string
	version string // of the last snapshot
	info    atomic.Pointer[NodeInfo]
	fatal   atomic.Pointer[error]

	nudges   chan struct{}
	requests chan chan<- error
}

// nudge asks for a snapshot soon.
func (w *watcher) nudge() { functions.Signal(w.nudges) }

// request asks for a snapshot that begins after this call, however long the node is down. Only one may
// be outstanding.
func (w *watcher) request() <-chan error {
	done := make(chan error, 1)
	w.requests <- done
	return done
}

func (w *watcher) run(ctx context.Context) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for down := false; ; {
		select {
		case <-ctx.Done():
			return
		case done := <-w.requests:
			done <- w.patiently(ctx, func() error { return w.snapshot(ctx) })
			continue
		case <-w.nudges:
			time.Sleep(snapshotPause) // a change is logged before it is applied, and more may follow
			w.version = ""            // the log may have named a table that the node no longer has
		case <-ticker.C:
		}
		err := w.check(ctx)
		switch {
		case isSetting(err):
			w.fatal.Store(&err)
		case err != nil && !down && ctx.Err() == nil:
			w.log.Warn("cannot reach the node; reading goes on with the schema known so far", "error", err)
		case err == nil && down:
			w.log.Info("the node is back")
		}
		down = err != nil
	}
}

func isSetting(err error) bool {
	_, ok := errors.AsType[*SettingError](err)
	return ok
}

// patiently waits out an outage.
func (w *watcher) patiently(ctx context.Context, attempt func() error) error {
	err := w.retry.Do(ctx, attempt, func(err error) bool {
		if !isSetting(err) {
			w.log.Warn("waiting for the node, to read its schema", "error", err)
		}
		return !isSetting(err)
	})
	if err != nil && ctx.Err() == nil && !isSetting(err) {
		return fmt.Errorf("reading the node's schema: %w", err)
	}
	return err
}

func (w *watcher) check(ctx context.Context) error {
	info, err := w.describe(ctx)
	if err != nil || info.SchemaVersion == w.version {
		return err
	}
	return w.snapshot(ctx)
}

func (w *watcher) describe(ctx context.Context) (NodeInfo, error) {
	info, err := w.node.Describe(ctx)
	if err != nil {
		return info, err
	}
	if info.CDCDisabled {
		return info, settingError(nodeKey, "CDC is off on this node; set cdc_enabled: true in its cassandra.yaml and restart it")
	}
	w.info.Store(&info)
	return info, w.checkHost(info.HostID)
}

func (w *watcher) checkHost(hostID string) error {
	if w.hostID != "" && hostID != w.hostID {
		return settingError(stateKey, "the state is that of node %s, but the first of contactPoints is node %s. Give each node's "+
			"source its own node and state directory; if the node was replaced, delete the state directory", w.hostID, hostID)
	}
	w.hostID = hostID
	return nil
}

func (w *watcher) snapshot(ctx context.Context) error {
	_, err := w.readSchema(ctx)
	return err
}

func (w *watcher) readSchema(ctx context.Context) (Snapshot, error) {
	began := time.Now()
	snapshot, err := w.node.Schema(ctx)
	if err == nil {
		err = w.checkHost(snapshot.HostID)
	}
	if err != nil {
		return snapshot, err
	}
	segments, err := listSegments(w.directory)
	if err != nil {
		return snapshot, err
	}
	var newest int64
	if len(segments) > 0 {
		newest = segments[len(segments)-1].ID
	}
	w.history.takeSnapshot(snapshot, began, newest)
	w.version = snapshot.Version
	return snapshot, nil
}
