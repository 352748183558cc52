package registry

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"cqlflow/codec/avro"
	"cqlflow/codec/json"
	"cqlflow/codec/protobuf"
	"cqlflow/functions"
)

// maxReferences bounds the schemas that one schema may draw on, directly or not.
const maxReferences = 1000

// A reference is a schema that another uses by name.
type reference struct{ name, text string }

// load fetches and compiles a schema.
func (r *Registry) load(ctx context.Context, id schemaID) (*schema, error) {
	if id.id > math.MaxInt32 { // a registry cannot parse that, and answers as a proxy would in an outage
		return nil, unreadablef("the registry has no schema %s", id)
	}
	root, err := r.fetch(ctx, func(client *sr.Client) (sr.Schema, error) {
		if id.isGUID {
			found, err := client.SchemaByGUID(ctx, id.String())
			return found.Schema, orUnsupported(ctx, client, err)
		}
		return client.SchemaByID(ctx, int(id.id))
	})
	if isNotFound(err) {
		return nil, unreadablef("the registry has no schema %s", id)
	}
	if err != nil {
		return nil, err
	}
	references, err := r.resolve(ctx, id, root, nil, map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, err
	}
	compiled, err := compile(root, references)
	if err != nil {
		return nil, unreadablef("schema %s cannot be used: %w", id, err)
	}
	return compiled, nil
}

// fetch doubts a "not found", since each server answers from its own copy, which may lag the leader's. It asks
// at every address, and goes on asking for a while, unless it has lately done that in vain.
func (r *Registry) fetch(ctx context.Context, get func(*sr.Client) (sr.Schema, error)) (found sr.Schema, err error) {
	request := func(client *sr.Client) error {
		if found, err = get(client); err == nil && found.Schema == "" {
			return errors.New("the answer holds no schema")
		}
		return err
	}
	for pauses := 0; ; pauses++ {
		for range r.servers.clients {
			if err := r.servers.do(ctx, request, isNotFound); !isNotFound(err) {
				return found, err
			}
			r.servers.moveOn()
		}
		switch {
		case r.now().Before(r.trustedUntil):
			return found, err
		case pauses == lagPauses:
			r.trustedUntil = r.now().Add(trustTime)
			return found, err
		case !functions.Sleep(ctx, r.lagPause):
			return found, ctx.Err()
		}
	}
}

// resolve appends what user refers to, each after those that it refers to itself.
func (r *Registry) resolve(ctx context.Context, id schemaID, user sr.Schema, references []reference, seen map[sr.SchemaReference]bool) ([]reference, error) {
	for _, ref := range user.References {
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences {
			return nil, unreadablef("schema %s has more than %d references", id, maxReferences)
		}
		if strings.Trim(ref.Subject, ".") == "" {
			return nil, unreadablef("schema %s has a reference without a subject", id)
		}
		used, err := r.fetch(ctx, func(client *sr.Client) (sr.Schema, error) {
			found, err := client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), ref.Subject, ref.Version)
			return found.Schema, err
		})
		if isNotFound(err) {
			return nil, unreadablef("schema %s refers to version %d of subject %q, which the registry lacks", id, ref.Version, ref.Subject)
		}
		if err != nil {
			return nil, err
		}
		if references, err = r.resolve(ctx, id, used, references, seen); err != nil {
			return nil, err
		}
		references = append(references, reference{ref.Name, used.Schema})
	}
	return references, nil
}

func compile(root sr.Schema, references []reference) (*schema, error) {
	byName := map[string]string{}
	var inOrder []string
	for _, ref := range references {
		byName[ref.name] = ref.text
		if !slices.Contains(inOrder, ref.text) {
			inOrder = append(inOrder, ref.text)
		}
	}
	switch {
	case root.Type == sr.TypeProtobuf:
		file, err := protobuf.Compile(root.Schema, byName)
		return &schema{file: file}, err
	case root.Type == sr.TypeJSON:
		fields, err := declaredFields(root.Schema, byName)
		return &schema{single: json.Typed(fields)}, err
	case isAvroBytes(root.Schema):
		return &schema{single: json.Raw}, nil
	}
	single, err := avro.Parse(root.Schema, inOrder...)
	return &schema{single: single}, err
}

// isAvroBytes reports the one schema whose payloads are not Avro: Confluent's serializers write
// the bytes as they are, without their length.
func isAvroBytes(definition string) bool {
	compact := strings.Join(strings.Fields(definition), "")
	return compact == `"bytes"` || compact == `{"type":"bytes"}`
}
