package pulsar

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/mapping"
	"cqlflow/runtime/pulsar/delivery"
)

// version returns the topic's version of a schema, or nil if letters must carry it themselves.
func (p *producer) version(ctx context.Context, schema *delivery.Schema) ([]byte, error) {
	if version, known := p.versions[schema]; known || schema == nil || schema.Info == nil {
		return version, nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.client.operationTimeout())
	defer cancel()
	link, want := producerLink(p.library), schema.Info
	version, err := link.register(ctx, want)
	if err != nil && !errors.As(err, new(schemaRefusal)) {
		return nil, err
	}
	if len(version) > 0 {
		// A broker answers with a version it has already if only the properties differ.
		got, err := link.schema(ctx, version)
		if err != nil {
			return nil, err
		}
		if got == nil || got.Type != want.Type || !bytes.Equal(got.Data, want.Data) || !maps.Equal(got.Properties, want.Properties) {
			version = nil
		}
	}
	p.versions[schema] = version
	return version, nil
}

func copyOf(l letter, schemaVersion []byte) *pulsar.ProducerMessage {
	m := l.message
	properties := make(map[string]string, len(m.Properties)+len(l.headers)+2)
	for _, headers := range [][]mapping.Header{m.Properties, l.headers} {
		for _, h := range headers {
			properties[h.Name] = string(h.Value)
		}
	}
	delete(properties, delivery.SchemaProperty)
	delete(properties, versionProperty)
	if len(schemaVersion) > 0 {
		properties[versionProperty] = string(schemaVersion)
	} else if m.Schema != nil {
		properties[delivery.SchemaProperty] = m.Schema.Property()
	}
	properties[flagsProperty] = outboundFlags(m)
	out := &pulsar.ProducerMessage{Key: string(m.Key), OrderingKey: m.OrderingKey, Payload: m.Payload, Properties: properties}
	if m.EventTime != 0 {
		out.EventTime = time.UnixMilli(m.EventTime)
	}
	return out
}

func outboundFlags(m *delivery.Message) (flags string) {
	// A broker that finds the flag on anything else fails to deliver the message.
	if _, err := base64.StdEncoding.AppendDecode(nil, m.Key); m.BinaryKey() && err == nil {
		flags = flagBase64Key
	}
	if m.Key != nil && len(m.Key) == 0 {
		flags += flagEmptyKey
	}
	return flags
}
