package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/check"
	"cqlflow/runtime/config"
)

// InitOptions says which first file to write.
type InitOptions struct {
	config.Options
	Source          bool
	Keyspace, Table string
	Topic           string // empty for one that is named after the table
}

// Init returns a commented file for a live table, and what must be done before it can run. Faults in
// the options are an *InvalidError.
func Init(ctx context.Context, o InitOptions) (file string, preparations []string, err error) {
	s := &check.Starter{
		Name: o.Keyspace + "-" + o.Table, Topic: cmp.Or(o.Topic, o.Table),
		Table: &cql.Table{Keyspace: o.Keyspace, Name: o.Table}, Overrides: config.Overrides(o.Options, o.Source),
	}
	write := s.Sink
	if o.Source {
		s.Name, s.Topic, write = s.Name+"-changes", cmp.Or(o.Topic, o.Table+"-changes"), s.Source
		s.StateDirectory = stateDirectoryFor(s.Name)
	}
	// A draft without the table's columns says how to connect, and shows any fault in the options.
	cfg, problems := config.Parse("init.yaml", []byte(write()), o.Options)
	for i, p := range problems {
		if p.File == "init.yaml" {
			problems[i].File, problems[i].Line = "", 0
		}
		problems[i].Warning = false // the key would be left out of the file, or be of no use in it
	}
	if len(problems) > 0 {
		return "", nil, &InvalidError{problems}
	}
	if err = describeTable(ctx, cfg.Cassandra, s); err == nil && o.Source {
		err = describeLog(ctx, cfg.Cassandra, s)
	}
	if err != nil {
		return "", nil, explainInit(err)
	}
	for _, override := range s.Overrides {
		if v := override.Variable; v != "" && !slices.ContainsFunc(o.Environ, func(set string) bool { return strings.HasPrefix(set, v+"=") }) {
			s.Preparations = append(s.Preparations, "export "+v+", as the file holds no secret")
		}
	}
	return write(), s.Preparations, nil
}

func explainInit(err error) error {
	if fault, ok := settingFault(err); ok {
		return &InvalidError{config.Problems{fault}}
	}
	if failure, ok := errors.AsType[*sink.Failure](err); ok && failure.Outcome == sink.Stale {
		return &InvalidError{config.Problems{{Message: err.Error()}}}
	}
	return fmt.Errorf("cannot reach Cassandra; give its address with --cassandra HOST:PORT: %w", err)
}

func describeTable(ctx context.Context, settings config.Cassandra, s *check.Starter) error {
	if settings.Astra == nil && settings.LocalDC == "" {
		names, err := datacenters(ctx, settings)
		if err != nil {
			return err
		}
		settings.LocalDC, s.Datacenter = names[0], names[0]
	}
	settings.ConnectionsPerNode = 1
	cluster, err := cassandra.Connect(ctx, settings, quiet)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if s.Table, err = cluster.Table(ctx, s.Table.Keyspace, s.Table.Name); err != nil {
		return err
	}
	s.NeedsQuorum = hasNonFrozenList(s.Table) && cluster.HasSeveralReplicas(s.Table.Keyspace)
	return nil
}

func describeLog(ctx context.Context, settings config.Cassandra, s *check.Starter) error {
	node := cassandra.NewNode(settings, quiet)
	defer node.Close()
	info, err := node.Describe(ctx)
	if err != nil {
		return err
	}
	if info.CDCDisabled {
		s.Preparations = append(s.Preparations, "set cdc_enabled: true in the node's cassandra.yaml, and restart it")
	}
	if filepath.IsAbs(info.CDCDirectory) { // any other is relative to where the node was started
		s.Directory = filepath.Clean(info.CDCDirectory)
	}
	snapshot, err := node.Schema(ctx)
	if !slices.ContainsFunc(snapshot.Keyspaces, func(schema *commitlog.Schema) bool {
		return schema.Keyspace == s.Table.Keyspace && slices.ContainsFunc(schema.Tables, func(row commitlog.TableRow) bool { return row.Name == s.Table.Name && row.CDC })
	}) {
		s.Preparations = append(s.Preparations, "give the table CDC: "+enableCDC(s.Table))
	}
	return err
}

// stateDirectoryFor picks the first of the usual places that this user can write.
func stateDirectoryFor(name string) string {
	const system = "/var/lib/cqlflow"
	var places []string
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		places = append(places, filepath.Join(state, "cqlflow"))
	}
	if _, err := os.Stat(system); err == nil {
		places = append(places, system)
	}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, filepath.Join(home, ".local", "state", "cqlflow"))
	}
	if here, err := os.Getwd(); err == nil {
		places = append(places, filepath.Join(here, "cqlflow-state"))
	}
	for _, place := range places {
		if directory := filepath.Join(place, name); cdclog.CanWrite(directory) == nil {
			return directory
		}
	}
	return filepath.Join(system, name)
}
