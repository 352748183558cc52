package cdclog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// InspectPaths returns the faults that Open would find in the two directories without the node.
func InspectPaths(o Options) error {
	_, _, err := readState(&o)
	return errors.Join(checkPaths(&o), err)
}

// readState takes no lock. The files are replaced whole, so a running source does not disturb it.
func readState(o *Options) (saved positions, history schemas, err error) {
	if o.StateDirectory == "" {
		return saved, history, nil
	}
	if err := CanWrite(o.StateDirectory); err != nil {
		return saved, history, settingError(stateKey, "%v; create it for this user, or choose another", err)
	}
	err = errors.Join(readStateFile(filepath.Join(o.StateDirectory, positionsFile), &saved),
		readStateFile(filepath.Join(o.StateDirectory, schemaFile), &history))
	return saved, history, err
}

// CanWrite says why this user could not write in a directory, after making it if it is missing.
func CanWrite(directory string) error {
	const writeAndEnter = 3 // W_OK | X_OK
	for path := filepath.Clean(directory); ; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path):
			continue
		case err != nil:
			return err
		case !info.IsDir():
			return fmt.Errorf("%s is not a directory", path)
		case syscall.Access(path, writeAndEnter) != nil:
			return fmt.Errorf("%s is not writable", path)
		}
		return nil
	}
}

// Inspect finds all the faults that Open would find with the node, where that stops at the first, but
// none of InspectPaths'. It changes and locks nothing. Without a Directory it looks only at the tables.
// Faults are joined *SettingErrors, and warnings are logged.
func Inspect(ctx context.Context, o Options, snapshot Snapshot) (NodeInfo, error) {
	saved, history, _ := readState(&o) // InspectPaths reports that
	l := &Log{options: o, ledger: &ledger{positions: saved}}
	l.assemble(history)
	var faults []error
	for _, named := range o.Named {
		faults = append(faults, l.checkNamed(named, snapshot))
	}
	if o.Directory == "" {
		return NodeInfo{}, errors.Join(faults...)
	}
	info, err := l.watcher.describe(ctx)
	faults = append(faults, err)
	l.warnOfNode(info, snapshot)
	if segments, err := listSegments(o.Directory); err == nil && !info.CDCDisabled {
		faults = append(faults, checkContent(o.Directory, info, saved.HostID != ""))
		if l.watcher.info.Load() != nil {
			l.space.measured(len(segments), usedBytes(o.Directory), time.Now())
		}
	}
	return info, errors.Join(faults...)
}

// isElsewhere reports whether the node's own directory can be seen from here, and has none of the segments.
func isElsewhere(segments []listed, node NodeInfo) bool {
	own, _ := listSegments(node.CDCDirectory)
	return len(own) > 0 && !slices.ContainsFunc(segments, func(s listed) bool {
		return slices.ContainsFunc(own, func(other listed) bool { return other.ID == s.ID })
	})
}

// warnOfNode warns of settings under which changes never reach the log, or leave it unread.
func (l *Log) warnOfNode(info NodeInfo, snapshot Snapshot) {
	o := &l.options
	if segments, err := listSegments(o.Directory); err == nil && !info.CDCDisabled && isElsewhere(segments, info) {
		o.Log.Warn(o.Directory+" is not this node's cdc_raw, and holds none of the segments that the node has now; "+
			"unless it is a copy, it is another node's, or its volume is not mounted (the node has "+info.CDCDirectory+")", "key", directoryKey)
	}
	if info.DropsSegments && !o.Peek {
		o.Log.Warn("the node has cdc_block_writes: false, so it deletes unread changes when cdc_raw is full; that cannot always be noticed")
	}
	for _, keyspace := range snapshot.Volatile {
		if !IsSystem(keyspace) && o.Discovers(keyspace) {
			o.Log.Warn("this keyspace has durable_writes = false, so none of its changes are logged", "keyspace", keyspace)
		}
	}
}
