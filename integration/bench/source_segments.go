package main

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cqlflow/integration/servers"
)

// sourceNode returns the single node. It is never one that the environment names: these sections take the segments out
// of cdc_raw, and Debezium publishes every table that it finds.
func (l *lab) sourceNode(ctx context.Context) ([]*servers.Cassandra, error) {
	if os.Getenv("CQLFLOW_TEST_CASSANDRA") != "" {
		l.node = nil
		if err := os.Unsetenv("CQLFLOW_TEST_CASSANDRA"); err != nil {
			return nil, err
		}
	}
	node, err := l.cassandra(ctx)
	return []*servers.Cassandra{node}, err
}

// An instalment is a stretch of the log: the completed segments that hold the rows from first up to end.
type instalment struct {
	first, end int
	// files has each node's, in order, with a segment before its index.
	files [][]string
}

func (i instalment) rows() int { return i.end - i.first }

func joinInstalments(parts []instalment) instalment {
	whole := instalment{first: parts[0].first, end: parts[len(parts)-1].end, files: make([][]string, len(parts[0].files))}
	for _, part := range parts {
		for node, files := range part.files {
			whole.files[node] = append(whole.files[node], files...)
		}
	}
	return whole
}

// writeLog writes an instalment of each size.
func (t *sourceTables) writeLog(ctx context.Context, sizes ...int) (log []instalment, err error) {
	progress("writing a log in %d instalments", len(sizes))
	var next instalment
	for _, size := range sizes {
		next = instalment{first: next.end, end: next.end + size}
		if err := t.fill(ctx, next.first, next.end); err != nil {
			return nil, err
		}
		if next.files, err = t.takeSegments(ctx); err != nil {
			return nil, err
		}
		log = append(log, next)
	}
	return log, nil
}

func (t *sourceTables) discardLog(ctx context.Context) error {
	_, err := t.takeSegments(ctx)
	return err
}

// takeSegments has each node complete its segment, as any DROP TABLE does, and moves all that are complete out of
// cdc_raw. They are deleted when the section ends.
func (t *sourceTables) takeSegments(ctx context.Context) (files [][]string, err error) {
	scrap := t.space + "." + t.unique("scrap")
	if err := errors.Join(t.exec(ctx, "CREATE TABLE "+scrap+" (id int PRIMARY KEY)"), t.exec(ctx, "DROP TABLE "+scrap)); err != nil {
		return nil, err
	}
	for _, node := range t.replicas {
		indexes, err := completedIndexes(ctx, node.CDCDirectory())
		if err != nil {
			return nil, err
		}
		store, err := t.sourceDirectory()
		if err != nil {
			return nil, err
		}
		var moved []string
		for _, index := range indexes {
			for _, file := range []string{strings.TrimSuffix(index, "_cdc.idx") + ".log", index} {
				moved = append(moved, filepath.Join(store, filepath.Base(file)))
				if err := os.Rename(file, moved[len(moved)-1]); err != nil {
					return nil, err
				}
			}
		}
		files = append(files, moved)
	}
	return files, nil
}

// completedIndexes waits until every index in a directory says that its segment is complete.
func completedIndexes(ctx context.Context, directory string) (indexes []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	err = await(ctx, "the node to complete its segments", 50*time.Millisecond, func() (bool, error) {
		indexes = segmentIndexes(directory)
		for _, index := range indexes {
			if text, err := os.ReadFile(index); err != nil || !bytes.Contains(text, []byte("COMPLETED")) {
				return false, err
			}
		}
		return true, nil
	})
	return indexes, err
}

func segmentIndexes(directory string) []string {
	indexes, _ := filepath.Glob(filepath.Join(directory, "*_cdc.idx")) // fails only on a bad pattern
	return indexes
}

// sourceDirectory makes a directory that lasts until the section ends.
func (l *lab) sourceDirectory() (string, error) {
	dir := filepath.Join(l.dir, l.unique("source"))
	l.atEnd(func() { warn(os.RemoveAll(dir)) })
	return dir, os.Mkdir(dir, 0o755)
}

// mirrorSegments gives a directory a hard link to each file that is or comes to be in a cdc_raw, until stop is called.
// The node makes each segment before it is needed, so a reader of the links sees a write as soon as any other would.
func mirrorSegments(ctx context.Context, cdcRaw, mirror string) (stop func()) {
	linked := map[string]bool{}
	link := func() {
		files, err := os.ReadDir(cdcRaw)
		warn(err)
		for _, file := range files {
			if name := file.Name(); !linked[name] {
				linked[name] = true
				if err := os.Link(filepath.Join(cdcRaw, name), filepath.Join(mirror, name)); !errors.Is(err, fs.ErrNotExist) {
					warn(err)
				}
			}
		}
	}
	link()
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(ctx, 20*time.Millisecond) == nil {
			link()
		}
	}()
	return func() { cancel(); <-done }
}
