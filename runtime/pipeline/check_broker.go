package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cqlflow/runtime/check"
	"cqlflow/runtime/config"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/kafka/registry"
	"cqlflow/runtime/ops"
	"cqlflow/runtime/pulsar"
)

// brokerOf names the file's broker, the key of its address, and that address.
func brokerOf(cfg *config.Config) (name, key, address string) {
	if cfg.Kafka != nil {
		return "Kafka", "kafka.bootstrap.servers", strings.Join(cfg.Kafka.Consumer.Brokers, ",")
	}
	return "Pulsar", "pulsar.serviceUrl", cfg.Pulsar.ServiceURL
}

// judge reports how an attempt to log in ended, and returns the server's status.
func (in *inspection) judge(ctx context.Context, key, server string, refused bool, err error) string {
	switch {
	case err == nil:
		return fine
	case refused:
		in.note(check.Error, key, "%v", err)
		return refusing
	}
	return in.unreachable(key, server, cmp.Or(ctx.Err(), err))
}

// meetBroker logs in to the broker and the registries, if it may.
func (in *inspection) meetBroker(ctx context.Context, cfg config.Config, may bool) []check.Server {
	name, key, address := brokerOf(in.Config)
	server := check.Server{Name: name, Address: address, Status: notChecked}
	if !may {
		return []check.Server{server}
	}
	var registries []check.Server
	if in.decodes = true; cfg.Kafka != nil {
		ctx, cancel := context.WithTimeout(ctx, in.Timeout)
		defer cancel()
		var probing sync.WaitGroup
		probing.Go(func() { registries = in.meetRegistries(ctx) })
		refused, err := kafka.Probe(ctx, cfg.Kafka)
		server.Status = in.judge(ctx, key, name, refused, err)
		if probing.Wait(); err != nil {
			return append([]check.Server{server}, registries...)
		}
		if !in.decodes { // the topics can be looked at all the same
			cfg.Kafka = new(*cfg.Kafka)
			cfg.Kafka.Key.Registry, cfg.Kafka.Value.Registry = nil, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	client, err := (&Pipeline{Config: &cfg, Log: quiet}).ConnectBroker(ctx)
	// Kafka has just answered, so what fails now is the producer's or the admin client's own login.
	refused := pulsar.IsLoginRefused(err) || cfg.Kafka != nil && ctx.Err() == nil
	if server.Status = in.judge(ctx, key, name, refused, err); err == nil {
		in.broker = client
	}
	return append([]check.Server{server}, registries...)
}

func (in *inspection) meetRegistries(ctx context.Context) (servers []check.Server) {
	for part, converter := range slices.All([]config.Converter{in.Config.Kafka.Value, in.Config.Kafka.Key}) {
		if !kafka.UsesRegistry(converter) {
			continue
		}
		address := strings.Join(converter.Registry.URLs, ",")
		if len(servers) > 0 && servers[0].Address == address && !in.decodes {
			continue
		}
		key := in.firstSet([]string{"value", "key"}[part]+".converter.schema.registry.url", "schema.registry.url")
		refused, err := registry.Probe(ctx, converter.Registry)
		in.decodes = in.decodes && err == nil
		servers = append(servers, check.Server{Name: "Schema registry", Address: address, Status: in.judge(ctx, key, "the schema registry", refused, err)})
	}
	return slices.Compact(servers)
}

// firstSet returns the first of the keys that the user gave, or else the last.
func (in *inspection) firstSet(keys ...string) string {
	for _, key := range keys {
		if in.Config.Has(key) {
			return key
		}
	}
	return keys[len(keys)-1]
}

// askBroker puts one question about topics, and reports whether it was answered.
func (in *inspection) askBroker(ctx context.Context, key string, ask func(context.Context) (refused bool, err error)) bool {
	if in.broker == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	refused, err := ask(ctx)
	name, addressKey, _ := brokerOf(in.Config)
	switch {
	case err == nil:
	case !refused:
		in.unreachable(addressKey, name, cmp.Or(ctx.Err(), err))
		in.broker = nil // so as to wait only once
	case key != "topicsPattern" && pulsar.MayNotList(err):
		in.note(check.Warning, key, "this role may not list the namespace's topics, so they are not checked: %v", err)
	default:
		in.note(check.Error, key, "%v", err)
	}
	return err == nil
}

// findTopic adds a topic to the report, and reports whether it exists. If it is known not to, missing is given
// the topics that do, and returns its status.
func (in *inspection) findTopic(ctx context.Context, name, use, key string, missing func(others []string) string) bool {
	if i := slices.IndexFunc(in.report.Topics, func(t check.Topic) bool { return t.Name == ops.Printable(name) }); i >= 0 {
		return in.report.Topics[i].Status == fine
	}
	topic := check.Topic{Name: ops.Printable(name), Use: use, Status: notChecked}
	in.askBroker(ctx, key, func(ctx context.Context) (bool, error) {
		exists, others, refused, err := in.broker.FindTopic(ctx, name)
		if exists {
			topic.Status = fine
		} else if err == nil {
			topic.Status = missing(others)
		}
		return refused, err
	})
	in.report.Topics = append(in.report.Topics, topic)
	return topic.Status == fine
}

func willBeCreated([]string) string { return "will be created" }

func didYouMean(nearest string) string {
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
