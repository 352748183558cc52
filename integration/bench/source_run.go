package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// sourcePatience is how long anything may show no progress.
	sourcePatience = 2 * time.Minute
	sourcePoll     = 10 * time.Millisecond
)

// A sourceProgram is a way to publish a node's log.
type sourceProgram struct {
	name   string
	broker sourceBroker
	launch func(ctx context.Context, s *sourceRun, node int) (*process, error)
}

// sourceCqlflow runs on its defaults, but for JSON `change` messages and no backfill. Settings are "key: value", and win.
func sourceCqlflow(broker sourceBroker, settings ...string) sourceProgram {
	return sourceProgram{ours, broker, func(_ context.Context, s *sourceRun, node int) (*process, error) {
		host, port, err := net.SplitHostPort(s.replicas[node].Address)
		if err != nil {
			return nil, err
		}
		configs := map[string]string{}
		for _, line := range slices.Concat([]string{
			"contactPoints: " + host, "port: " + port, "http.address: 127.0.0.1:0",
			"cdc.directory: " + s.cdcRaw(node), "cdc.stateDirectory: " + filepath.Join(s.homes[node], "state"),
			`cdc.include: ['` + s.space + `\..*']`, "cdc.topicPrefix: " + s.prefix, "cdc.content: change", "cdc.backfill: false",
		}, broker.settings(), settings) {
			key, _, _ := strings.Cut(line, ":")
			configs[key] = line
		}
		file := "name: " + s.prefix + "\nconfigs:\n"
		for _, line := range configs {
			file += "  " + line + "\n"
		}
		return s.cqlflow("run", file)
	}}
}

// A sourceRun is a program at work beside each node, with a cdc_raw and topics of its own.
type sourceRun struct {
	*sourceTables
	sourceProgram
	prefix    string
	topics    []string // by table
	homes     []string // by node
	processes []*process
	// checked counts the messages that have been read back.
	checked  int
	unmirror func()
}

// prepare makes the topics and directories. Call close afterwards, even if it fails.
func (s *sourceRun) prepare(ctx context.Context) error {
	s.prefix = s.unique("cdc")
	for _, table := range s.tables {
		s.topics = append(s.topics, s.prefix+"."+table)
	}
	for node := range s.replicas {
		home, err := s.sourceDirectory()
		if err != nil {
			return err
		}
		s.homes = append(s.homes, home)
		if err := os.Mkdir(s.cdcRaw(node), 0o755); err != nil {
			return err
		}
	}
	return s.broker.create(ctx, s.topics)
}

func (s *sourceRun) close() {
	for _, p := range s.processes {
		p.kill()
	}
	if s.unmirror != nil {
		s.unmirror()
	}
	s.broker.remove(slices.Concat(s.topics, []string{s.prefix + ".ddl", s.prefix + "-events", s.prefix + "-events-heartbeats"}))
}

func (s *sourceRun) cdcRaw(node int) string { return filepath.Join(s.homes[node], "cdc_raw") }

func (s *sourceRun) start(ctx context.Context) error {
	for node := range s.replicas {
		p, err := s.launch(ctx, s, node)
		if err != nil {
			return err
		}
		s.processes = append(s.processes, p)
	}
	return nil
}

// startOn starts with a backlog waiting.
func (s *sourceRun) startOn(ctx context.Context, backlog instalment) error {
	if err := s.feed(backlog); err != nil {
		return err
	}
	return s.start(ctx)
}

// startLive starts on the log that the single node is writing.
func (s *sourceRun) startLive(ctx context.Context) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.unmirror = mirrorSegments(ctx, s.replicas[0].CDCDirectory(), s.cdcRaw(0))
	return s.start(ctx)
}

// feed gives the program hard links to an instalment's segments.
func (s *sourceRun) feed(next instalment) error {
	for node, files := range next.files {
		for _, file := range files {
			if err := os.Link(file, filepath.Join(s.cdcRaw(node), filepath.Base(file))); err != nil {
				return err
			}
		}
	}
	return nil
}

// cpu is that of all the processes.
func (s *sourceRun) cpu() (total time.Duration) {
	for _, p := range s.processes {
		total += p.cpu()
	}
	return total
}

// peakMB is that of the largest process.
func (s *sourceRun) peakMB() (most float64) {
	for _, p := range s.processes {
		most = max(most, p.peakMB())
	}
	return most
}

func (s *sourceRun) alive() (err error) {
	for _, p := range s.processes {
		err = errors.Join(err, p.alive())
	}
	return err
}

// awaitStored waits until some topics have a number of messages, and returns how many they have. To leave the CPU to
// the contender, it asks the broker seldom while the end is far off.
func (s *sourceRun) awaitStored(ctx context.Context, topics []string, want int) (int, error) {
	last, moved := -1, time.Now()
	for {
		count, err := s.broker.stored(ctx, topics)
		if err = errors.Join(err, s.alive()); err != nil || count >= want {
			return count, err
		}
		pause := sourcePoll
		if count > last {
			if last >= 0 {
				left := time.Since(moved) * time.Duration(want-count) / time.Duration(count-last)
				pause = min(max(left/4, sourcePoll), 200*time.Millisecond)
			}
			last, moved = count, time.Now()
		} else if time.Since(moved) > sourcePatience {
			return count, fmt.Errorf("%s stopped at %d messages of %d; see %s", s.name, count, want, s.processes[0].logFile)
		}
		if err := sleep(ctx, pause); err != nil {
			return count, err
		}
	}
}

// sourceWatched is how many topics stand for the rest while a clock runs, as Pulsar is slow to report on many.
const sourceWatched = 5

// awaitRows waits until the watched topics have their share of so many more rows.
func (s *sourceRun) awaitRows(ctx context.Context, rows int) error {
	share := (s.checked + rows) / len(s.topics)
	for i := range min(len(s.topics), sourceWatched) {
		if _, err := s.awaitStored(ctx, s.topics[len(s.topics)-1-i:][:1], share); err != nil {
			return err
		}
	}
	return nil
}

// sourceID reads a message's key.
func sourceID(key []byte) (int, error) {
	id, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(string(key), `{"id":`), "}"))
	if err != nil {
		return 0, fmt.Errorf("a message has the key %q", key)
	}
	return id, nil
}

// check reads the next messages, which must be the rows from first up to end: each once, in its table's topic, with
// its own note, and no more after them. It calls arrived, if set, for each, and returns the bytes of keys and values.
func (s *sourceRun) check(ctx context.Context, first, end int, arrived func(id int)) (size int, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*sourcePatience)
	defer cancel()
	seen, due := make([]bool, end-first), make([]int, len(s.topics))
	for id := first; id < end; id++ {
		due[id%len(due)]++
	}
	accept := func(table int, key, value []byte) error {
		id, err := sourceID(key)
		switch {
		case err != nil:
			return err
		case id < first || id >= end || seen[id-first] || id%len(due) != table:
			return fmt.Errorf("row %d came again, or out of place", id)
		case !bytes.Contains(value, sourceNote(id, s.shape.noteBytes)):
			return fmt.Errorf("row %d came as %.300s", id, value)
		case arrived != nil:
			arrived(id)
		}
		seen[id-first], size = true, size+len(key)+len(value)
		return nil
	}
	for table, topic := range s.topics {
		if due[table] == 0 {
			continue
		}
		var fault error
		err := s.broker.read(ctx, topic, func(key, value []byte) bool {
			fault = accept(table, key, value)
			due[table]--
			return fault == nil && due[table] > 0
		})
		if err := errors.Join(fault, err); err != nil {
			return 0, fmt.Errorf("reading %s, with %d messages to go: %w", topic, due[table], errors.Join(err, s.alive()))
		}
	}
	s.checked += end - first
	count, err := s.broker.stored(ctx, s.topics)
	if err == nil && count != s.checked {
		err = fmt.Errorf("%d messages were published for %d rows", count, s.checked)
	}
	return size, err
}
