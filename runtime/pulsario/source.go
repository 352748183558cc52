package pulsario

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"sync/atomic"

	"cqlflow/runtime/config"
	"cqlflow/runtime/pipeline"
)

const sourceSettingsName = "source.json"

// A sourceSubmission is what matters here of Pulsar's SourceConfig. It also spells a configuration file.
type sourceSubmission struct {
	Tenant               string `json:"tenant,omitempty"`
	Namespace            string `json:"namespace,omitempty"`
	Name                 string `json:"name,omitempty"`
	Parallelism          int    `json:"parallelism,omitempty"`
	ProcessingGuarantees string `json:"processingGuarantees,omitempty"`
	TopicName            string `json:"topicName,omitempty"`
	SchemaType           string `json:"schemaType,omitempty"`
	SerdeClassName       string `json:"serdeClassName,omitempty"`
	ProducerConfig       struct {
		CryptoConfig json.RawMessage `json:"cryptoConfig,omitempty"`
	} `json:"producerConfig,omitzero"`
	Configs json.RawMessage `json:"configs,omitempty"`
}

func runSource(ctx context.Context, h *host, hello *greeting, process Process) error {
	cfg, problems := loadSource(hello, process.Environ)
	if cfg == nil {
		return &pipeline.InvalidError{Problems: problems}
	}
	h.log, h.retry = pipeline.NewLogger(process.Log, cfg), cfg.Source.Retry
	h.log.Info("running under Pulsar IO", "version", process.Version, "pid", os.Getpid(), "jvm", os.Getppid())

	p := &pipeline.Pipeline{Config: cfg, Log: h.log}
	defer p.Close()
	if err := p.Open(ctx, problems); err != nil {
		return err
	}
	h.batches = cfg.Pulsar.Batching
	stats := &p.SourceStats
	go h.publishCounters(ctx, map[string]*atomic.Int64{
		"cqlflow_changes": &stats.Changes, "cqlflow_published": &stats.Published, "cqlflow_filtered": &stats.Filtered,
		"cqlflow_dead_lettered": &stats.DeadLettered, "cqlflow_unconfirmed": &stats.Unconfirmed, "cqlflow_retries": &stats.Retries,
	})
	return p.RunSource(ctx, sourceHost{h}, 0)
}

// loadSource returns nil only if the settings cannot be parsed, or are not a source's.
func loadSource(hello *greeting, environ []string) (*config.Config, config.Problems) {
	var submitted sourceSubmission
	if err := json.Unmarshal(hello.submitted, &submitted); err != nil {
		return nil, config.Problems{{File: sourceSettingsName, Message: "cannot read what Pulsar passed on: " + err.Error()}}
	}
	file, _ := json.Marshal(submitted) // it was JSON a moment ago
	cfg, problems := parseHosted(sourceSettingsName, file, submitted.Configs, hello, environ)
	switch {
	case cfg == nil:
		return nil, problems
	case cfg.Source == nil:
		return nil, config.Problems{{File: sourceSettingsName, Key: "cdc", Message: "is required of a source; a sink's file goes to `sinks create`"}}
	case submitted.TopicName != "":
		problems = append(problems, cfg.Problem("topicName", "is not published to, and keeps the counters of `sources status` at 0; remove it", true))
	}
	return cfg, withoutLines(slices.Concat(problems, adaptProcess(cfg)))
}
