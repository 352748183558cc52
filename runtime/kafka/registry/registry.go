// Package registry finds and registers the schemas of payloads in a Confluent-compatible schema registry.
package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"cqlflow/codec"
	"cqlflow/codec/protobuf"
	"cqlflow/functions"
	"cqlflow/runtime/config"
)

const (
	// missLifetime is how long the registry's "no" stands before it is asked again.
	missLifetime = 10 * time.Second
	// maxMisses bounds what is remembered of payloads whose ids are noise.
	maxMisses = 1024
	// A schema that no server has is asked for again after each of lagPauses pauses. If that is in vain, their
	// first word is taken for trustTime, so that ids which are noise cost little.
	lagPause  = 250 * time.Millisecond
	lagPauses = 12
	trustTime = time.Minute
)

// Unreadable is an error that lies in the payload or its schema, and not in reaching the registry.
type Unreadable struct{ Reason error }

func (u Unreadable) Error() string { return u.Reason.Error() }

func unreadablef(format string, args ...any) error { return Unreadable{fmt.Errorf(format, args...)} }

// A Registry caches one registry's schemas. Its methods wait out an outage, and it is not safe for
// concurrent use.
type Registry struct {
	servers  *servers
	schemas  map[schemaID]*schema
	misses   map[schemaID]miss
	subjects map[schemaID]subjects
	indexes  []int // reused for each payload

	trustedUntil time.Time
	lagPause     time.Duration
	now          func() time.Time
}

// A schema is a Protobuf file, of which each payload names one message, or else a single schema.
type schema struct {
	single codec.Schema
	file   *protobuf.File
}

type miss struct {
	err   error
	until time.Time
}

type subjects struct {
	names []string
	until time.Time
}

// New returns a Registry without connecting to it.
func New(settings *config.Registry, retry functions.Retry, log *slog.Logger) (*Registry, error) {
	servers, err := newServers(settings, retry, log)
	if err != nil {
		return nil, err
	}
	return &Registry{
		servers: servers, now: time.Now, lagPause: lagPause,
		schemas: map[schemaID]*schema{}, misses: map[schemaID]miss{}, subjects: map[schemaID]subjects{},
	}, nil
}

// Unframe returns a payload with its schema. The frame is header, or if that is nil, the start of data.
func (r *Registry) Unframe(ctx context.Context, data, header []byte) (codec.Payload, error) {
	frame := header
	if header == nil {
		frame = data
	}
	id, rest, err := cutID(frame)
	if err != nil {
		return codec.Payload{}, err
	}
	found, err := r.lookUp(ctx, id)
	if err != nil {
		return codec.Payload{}, err
	}
	payload := codec.Payload{Data: data, Schema: found.single}
	if found.file != nil {
		if r.indexes, rest, err = cutIndexes(r.indexes[:0], rest); err != nil {
			return codec.Payload{}, err
		}
		if payload.Schema, err = found.file.Message(r.indexes); err != nil {
			return codec.Payload{}, unreadablef("schema %s: %w", id, err)
		}
	}
	if header == nil {
		payload.Data = rest
	}
	return payload, nil
}

func (r *Registry) lookUp(ctx context.Context, id schemaID) (*schema, error) {
	if found := r.schemas[id]; found != nil {
		return found, nil
	}
	if missed, ok := r.misses[id]; ok && r.now().Before(missed.until) {
		return nil, missed.err
	}
	found, err := r.load(ctx, id)
	if err == nil {
		r.schemas[id] = found
	} else if errors.As(err, new(Unreadable)) {
		if len(r.misses) >= maxMisses {
			clear(r.misses)
		}
		r.misses[id] = miss{err, r.now().Add(missLifetime)}
	}
	return found, err
}

// IsUnder reports whether the schema that framed data names is registered under subject. It is
// false too if the registry will not say.
func (r *Registry) IsUnder(ctx context.Context, data []byte, subject string) (bool, error) {
	id, _, err := cutID(data)
	if err != nil {
		return false, err
	}
	known := r.subjects[id]
	if slices.Contains(known.names, subject) || r.now().Before(known.until) {
		return slices.Contains(known.names, subject), nil
	}
	withheld := func(err error) bool {
		response, ok := errors.AsType[*sr.ResponseError](err)
		return isNotFound(err) || ok && response.StatusCode == http.StatusForbidden && response.ErrorCode != 0
	}
	var names []string
	err = r.servers.do(ctx, func(client *sr.Client) (err error) {
		names, err = client.SubjectsByID(sr.WithParams(ctx, sr.ShowDeleted), int(id.id))
		return orUnsupported(ctx, client, err)
	}, withheld)
	if err != nil && !withheld(err) {
		return false, err
	}
	for i, name := range names {
		names[i] = name[strings.LastIndexByte(name, ':')+1:] // without any ":.context:"
	}
	r.subjects[id] = subjects{names, r.now().Add(missLifetime)}
	return slices.Contains(names, subject), nil
}
