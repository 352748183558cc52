package cdclog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/backfill"
)

const (
	backfillFile = "backfill"
	// A request is an empty file, so that it needs no permissions of its own. Its name is this, which ends in
	// the format, then the table's id and perhaps ownShare.
	requestPrefix = anyRequest + "1."
	anyRequest    = "backfill-request."
	ownShare      = ".own"
)

// Captured returns the tables that are captured now, by name, with the definitions that entries have. It
// implements backfill.Catalog.
func (l *Log) Captured() (tables []backfill.Captured) {
	for _, k := range l.history.all() {
		row := k.Definition.row()
		if !k.wanted || !row.CDC || k.table == nil || k.GoneBy != 0 || k.dropLogged {
			continue
		}
		// Any ALTER writes the table's row again, and leaves those of the key.
		altered := slices.ContainsFunc(k.Definition.Columns, func(c commitlog.ColumnRow) bool { return c.Timestamp != row.Timestamp })
		tables = append(tables, backfill.Captured{Table: k.table, FromBirth: !altered && !k.Original})
	}
	slices.SortFunc(tables, func(a, b backfill.Captured) int {
		return cmp.Or(cmp.Compare(a.Table.Keyspace, b.Table.Keyspace), cmp.Compare(a.Table.Name, b.Table.Name))
	})
	return tables
}

// Backfills is the path of a state directory, for what it holds about backfills. Only the process that has
// locked it may Save. It implements backfill.Store.
type Backfills string

func (b Backfills) path(name string) string { return filepath.Join(string(b), name) }

// Load returns the saved progress.
func (b Backfills) Load() (backfill.State, error) {
	state := backfill.State{}
	return state, readStateFile(b.path(backfillFile), &state)
}

// Save replaces the saved progress.
func (b Backfills) Save(state backfill.State) error {
	return writeStateFile(b.path(backfillFile), state)
}

func (b Backfills) requestPath(r backfill.Request) string {
	if r.OwnShare {
		return b.path(requestPrefix + r.Table.String() + ownShare)
	}
	return b.path(requestPrefix + r.Table.String())
}

// Ask leaves a request for whichever source has the directory, now or next.
func (b Backfills) Ask(r backfill.Request) error {
	err := os.WriteFile(b.requestPath(r), nil, 0o600)
	if err != nil {
		return settingError(stateKey, "%v; run this as the source's user", err)
	}
	return syncDirectory(string(b))
}

// Requests returns those that have not been removed.
func (b Backfills) Requests() (requests []backfill.Request, err error) {
	files, err := os.ReadDir(string(b))
	for _, file := range files {
		var r backfill.Request
		name, isRequest := strings.CutPrefix(file.Name(), requestPrefix)
		if name, r.OwnShare = strings.CutSuffix(name, ownShare); isRequest && r.Table.UnmarshalText([]byte(name)) == nil {
			requests = append(requests, r)
		} else if !isRequest && strings.HasPrefix(name, anyRequest) {
			err = settingError(stateKey, "%s is a request of a newer format; run the newer cqlflow that wrote it, or delete it", b.path(file.Name()))
		}
	}
	return requests, err
}

// Remove takes a request away.
func (b Backfills) Remove(r backfill.Request) error { return removeIfPresent(b.requestPath(r)) }

// InUse reports whether a source has locked the directory.
func (b Backfills) InUse() (bool, error) {
	dir, err := os.Open(string(b))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, settingError(stateKey, "%v; run this as the source's user", err)
	}
	lock, err := lockDirectory(stateKey, string(b), "")
	if err != nil {
		return true, dir.Close()
	}
	return false, errors.Join(lock.Close(), dir.Close())
}
