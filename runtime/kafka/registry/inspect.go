package registry

import (
	"context"
	"errors"
	"log/slog"
	"math"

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
		if _, err = client.SchemaByID(ctx, math.MaxInt32); err == nil || isNotFound(err) {
			return false, nil
		}
		if problem := settingsProblem(settings, err); problem != "" {
			return true, errors.New("cannot use the schema registry: " + problem)
		}
	}
	return false, errors.New(describe(err))
}
