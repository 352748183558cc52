package registry

import (
	"context"
	"errors"
	"log/slog"

	"cqlflow/functions"
	"cqlflow/runtime/config"
)

// Probe is Check without the waiting. Refused says that a failure is due to the settings.
func Probe(ctx context.Context, settings *config.Registry) (refused bool, err error) {
	s, err := newServers(settings, functions.Retry{}, slog.New(slog.DiscardHandler))
	if err != nil {
		return true, err
	}
	for _, client := range s.clients {
		if err = greet(ctx, client); err == nil {
			return false, nil
		}
		if problem := settingsProblem(settings, err); problem != "" {
			return true, errors.New("cannot use the schema registry: " + problem)
		}
	}
	return false, errors.New(describe(err))
}
