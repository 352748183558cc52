package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cqlflow/runtime/config"
	"cqlflow/runtime/pipeline"
)

// A loader reads the configuration files that a command is given.
type loader struct {
	sets    []string
	offline bool
}

// attach adds the --set flag to a command whose arguments are configuration files.
func (l *loader) attach(command *cobra.Command) *cobra.Command {
	command.Flags().StringArrayVar(&l.sets, "set", nil, "override a key of the file, as `key=value`; may be repeated")
	command.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml", "json", "properties"}, cobra.ShellCompDirectiveFilterFileExt)
	return command
}

// load returns a pipeline that is not yet open, and the problems that opening it will report.
func (l *loader) load(command *cobra.Command, path string) (*pipeline.Pipeline, config.Problems, error) {
	cfg, problems := config.Load(path, config.Options{Sets: l.sets, Environ: os.Environ(), Offline: l.offline})
	if cfg == nil {
		return nil, nil, &pipeline.InvalidError{Problems: problems}
	}
	return &pipeline.Pipeline{Config: cfg, Log: pipeline.NewLogger(command.ErrOrStderr(), cfg)}, problems, nil
}

func requireSink(command *cobra.Command, p *pipeline.Pipeline, instead string) error {
	if p.Config.Source == nil {
		return nil
	}
	return usageError{fmt.Errorf("%s is for sinks, and this file has a cdc section; %s", command.CommandPath(), instead)}
}
