package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"
)

// RegisterAvro returns the id of a schema under a subject, adding it if it is new there.
func (r *Registry) RegisterAvro(ctx context.Context, subject, definition string) (uint32, error) {
	schema := sr.Schema{Schema: definition, Type: sr.TypeAvro}
	var id int
	err := r.servers.do(ctx, func(client *sr.Client) (err error) {
		if id, err = client.RegisterSchema(ctx, subject, schema, -1, -1); !isRefusal(err) {
			return err
		}
		// One who may only read can still use what somebody else has registered.
		found, lookUpErr := client.LookupSchema(ctx, subject, schema)
		if lookUpErr != nil && isRefusal(lookUpErr) {
			return err
		}
		id = found.ID
		return lookUpErr
	}, isRefusal)
	if response, refused := errors.AsType[*sr.ResponseError](err); refused {
		return 0, explainRefusal(subject, response)
	}
	if err == nil && id <= 0 {
		return 0, fmt.Errorf("the schema registry gave no id for the subject %q; check schema.registry.url", subject)
	}
	return uint32(id), err
}

// isRefusal reports an answer that asking again will not change.
func isRefusal(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return false
	}
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed,
		http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return isNotFound(err)
}

func explainRefusal(subject string, response *sr.ResponseError) error {
	switch response.StatusCode {
	case http.StatusConflict:
		return fmt.Errorf("the new Avro schema is incompatible with the subject %q in the schema registry, as when a table or "+
			"column is made again with other types: relax that subject's compatibility level, or publish to another topic (%.300s)", subject, response.Message)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("the schema registry does not let this user write the subject %q: grant that (%s)", subject, describe(response))
	}
	return fmt.Errorf("the schema registry refused the Avro schema for the subject %q (%s: %.300s)", subject, describe(response), response.Message)
}
