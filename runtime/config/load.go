package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cqlflow/runtime/config/document"
)

// Options is what, beside the file, decides a configuration.
type Options struct {
	Sets    []string // key=value, above everything else
	Environ []string // NAME=value, as os.Environ gives them
	// Secrets are values by key name, taken literally. They rank between the file and the environment.
	Secrets map[string]string
	// Hosted says that Pulsar IO runs the file: its defaults apply, and it holds the connection.
	Hosted bool
	// Offline says that nothing will be connected to, so files and variables that only a
	// connection needs may be missing. The connection settings are then incomplete.
	Offline bool
}

// Load reads and checks a file. The Config is nil only if the file cannot be read or parsed.
// Otherwise it holds all that was valid, so that live checks can add to the problems.
func Load(path string, o Options) (*Config, Problems) {
	data, err := readFile(path)
	if err != nil {
		return nil, Problems{{File: path, Message: "cannot read the file: " + err.Error()}}
	}
	return Parse(path, data, o)
}

// Parse is Load for content at hand. The name locates problems, and gives the syntax and the
// default name.
func Parse(name string, data []byte, o Options) (*Config, Problems) {
	entries, err := document.Read(name, data)
	if err != nil {
		return nil, Problems{{File: name, Line: err.Line, Message: err.Message}}
	}
	l := newLoader(name, o)
	l.addFile(entries)
	l.addOverrides()
	l.evaluate()
	c := l.build()
	slices.SortStableFunc(l.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return c, l.problems
}

func (l *loader) build() *Config {
	base := filepath.Base(l.places.file)
	c := &Config{
		Name:      cmp.Or(l.text("name"), strings.TrimSuffix(base, filepath.Ext(base))),
		Cassandra: l.cassandra(),
		HTTP:      l.http(),
		Log:       l.log(),
		Ops:       l.ops(),
		places:    l.places,
	}
	if l.direction == sources {
		l.buildSource(c)
	} else {
		l.buildSink(c)
	}
	l.checkSecrets()
	l.reportUnused()
	c.cassandraInvalid = l.cassandraInvalid || l.Offline
	return c
}

// Problem makes a problem about a key, located where that key, or else its nearest parent, was set.
func (c *Config) Problem(key, message string, warning bool) Problem {
	at := c.places.find(key)
	return Problem{File: at.file, Line: at.line, Key: key, Message: message, Warning: warning}
}

// CanReachCassandra reports whether the keys of the connection to Cassandra were all valid.
func (c *Config) CanReachCassandra() bool { return !c.cassandraInvalid }

// readFile reads a file of bounded size. Its errors leave out the path.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, document.MaxBytes+1))
	if len(data) > document.MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", document.MaxBytes>>20)
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		return pathError.Err
	}
	return err
}
