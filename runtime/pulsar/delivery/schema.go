package delivery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"cqlflow/codec/pulsarschema"
)

// SchemaProperty carries the schema of a dead letter whose topic would not take it.
const SchemaProperty = "cqlflow-schema"

const (
	propertyVersion = 1
	// latestLifetime is how long a topic's latest schema is trusted for producers already seen.
	latestLifetime = 30 * time.Second

	typeString, typeJSON = 1, 2 // as numbered on the wire
)

// A FetchSchema gets one version of a topic's schema, or the latest if version is nil. It returns
// nil if there is none. An error is an outage.
type FetchSchema func(ctx context.Context, version []byte) (*pulsarschema.Info, error)

// A Schema is a writer's schema. An inbox has one for each definition.
type Schema struct {
	Info *pulsarschema.Info // nil if the message names a schema that cannot be had

	layout *pulsarschema.Layout
	err    error
}

var noSchema Schema

// schemaProperty is the JSON of SchemaProperty.
type schemaProperty struct {
	Version    int               `json:"version"`
	Name       string            `json:"name,omitempty"`
	Type       int32             `json:"type"`
	Data       []byte            `json:"data,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Lost       string            `json:"lost,omitempty"` // why there is no definition
}

// Property returns the value of SchemaProperty that stands for s.
func (s *Schema) Property() string {
	p := schemaProperty{Version: propertyVersion}
	if s.Info == nil {
		p.Lost = s.err.Error()
	} else {
		p.Name, p.Type, p.Data, p.Properties = s.Info.Name, s.Info.Type, s.Info.Data, s.Info.Properties
	}
	text, _ := json.Marshal(p) // cannot fail for these types
	return string(text)
}

// definitions holds each schema once, by its Property.
type definitions map[string]*Schema

func (d definitions) intern(info *pulsarschema.Info) *Schema {
	s := &Schema{Info: info}
	key := s.Property()
	if known := d[key]; known != nil {
		return known
	}
	if s.layout, s.err = pulsarschema.Parse(*info); s.err != nil {
		s.err = fmt.Errorf("the message's schema cannot be used: %w", s.err)
	}
	d[key] = s
	return s
}

func (d definitions) fromProperty(text []byte) *Schema {
	if known := d[string(text)]; known != nil {
		return known
	}
	var p schemaProperty
	switch err := json.Unmarshal(text, &p); {
	case err != nil:
		return &Schema{err: fmt.Errorf("property %s is damaged: %w", SchemaProperty, err)}
	case p.Version != propertyVersion:
		return &Schema{err: fmt.Errorf("property %s has version %d, which this cqlflow cannot read", SchemaProperty, p.Version)}
	case p.Lost != "":
		return &Schema{err: errors.New(p.Lost)}
	}
	return d.intern(&pulsarschema.Info{Name: p.Name, Type: p.Type, Data: p.Data, Properties: p.Properties})
}

// topicSchemas is what one assignment knows of its topic's schemas. It is not kept for longer,
// because a topic that is deleted and made again reuses its version numbers.
type topicSchemas struct {
	versions map[string]*Schema

	latest   *Schema
	latestAt time.Time
	// producers are those whose unversioned messages were stored before latest was fetched. A new
	// producer may have brought a new schema.
	producers map[string]bool
}

// forEntry returns the schema of an entry's messages, or false if it must be fetched first.
func (t *topicSchemas) forEntry(e *entry) (*Schema, bool) {
	m := &e.messages[0]
	switch {
	case len(m.SchemaVersion) > 0:
		s, known := t.versions[string(m.SchemaVersion)]
		return s, known
	case m.SchemaVersion != nil:
		return nil, true
	case e.arrived.Before(t.latestAt):
		t.producers[m.Producer] = true
	case !t.producers[m.Producer] || e.arrived.Sub(t.latestAt) > latestLifetime:
		return nil, false
	}
	if t.latest != nil && !holdsText(t.latest.Info) && isJSONObject(m.Payload) {
		return nil, true // from a schemaless producer beside the typed ones
	}
	return t.latest, true
}

// learn records the answer to a fetch that began at asked.
func (t *topicSchemas) learn(d definitions, version []byte, info *pulsarschema.Info, asked time.Time) {
	var s *Schema
	if info != nil {
		s = d.intern(info)
	}
	if version == nil {
		if t.producers == nil || asked.Sub(t.latestAt) > latestLifetime || len(t.producers) > 1000 {
			t.producers = map[string]bool{}
		}
		t.latest, t.latestAt = s, asked
		return
	}
	if s == nil {
		s = &Schema{err: fmt.Errorf("the broker no longer has the message's schema (version 0x%x)", version)}
	}
	if t.versions == nil {
		t.versions = map[string]*Schema{}
	}
	t.versions[string(version)] = s
}

func holdsText(info *pulsarschema.Info) bool { return info.Type == typeString || info.Type == typeJSON }

func isJSONObject(payload []byte) bool {
	return bytes.HasPrefix(payload, []byte("{")) && bytes.Contains(payload, []byte(`"`)) && json.Valid(payload)
}
