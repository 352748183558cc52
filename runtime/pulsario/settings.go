package pulsario

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"cqlflow/functions/sink"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar/delivery"
)

// settingsName stands for the file in problems. Pulsar keeps the settings as JSON, without their lines.
const settingsName = "sink.json"

// A submission is what matters here of Pulsar's SinkConfig. It also spells a configuration file.
type submission struct {
	Tenant                     string               `json:"tenant,omitempty"`
	Namespace                  string               `json:"namespace,omitempty"`
	Name                       string               `json:"name,omitempty"`
	Parallelism                int                  `json:"parallelism,omitempty"`
	Inputs                     []string             `json:"inputs,omitempty"`
	TopicsPattern              string               `json:"topicsPattern,omitempty"`
	InputSpecs                 map[string]inputSpec `json:"inputSpecs,omitempty"`
	SourceSubscriptionName     string               `json:"sourceSubscriptionName,omitempty"`
	SourceSubscriptionPosition string               `json:"sourceSubscriptionPosition,omitempty"`
	RetainOrdering             bool                 `json:"retainOrdering,omitempty"`
	RetainKeyOrdering          bool                 `json:"retainKeyOrdering,omitempty"`
	ProcessingGuarantees       string               `json:"processingGuarantees,omitempty"`
	NegativeAckDelay           int64                `json:"negativeAckRedeliveryDelayMs,omitempty"`
	TimeoutMs                  int64                `json:"timeoutMs,omitempty"`
	MaxMessageRetries          int                  `json:"maxMessageRetries,omitempty"`
	DeadLetterTopic            string               `json:"deadLetterTopic,omitempty"`
	TransformFunctionClassName string               `json:"transformFunctionClassName,omitempty"`
	Configs                    json.RawMessage      `json:"configs,omitempty"`
}

// An inputSpec is Pulsar's ConsumerConfig. Pulsar has turned every input and pattern into one.
type inputSpec struct {
	IsPattern          bool              `json:"isRegexPattern,omitempty"` // as the Java field is named
	RegexPattern       bool              `json:"regexPattern,omitempty"`   // as a file names it
	ReceiverQueueSize  int32             `json:"receiverQueueSize,omitempty"`
	ConsumerProperties map[string]string `json:"consumerProperties,omitempty"`
	SchemaType         string            `json:"schemaType,omitempty"`
	SerdeClassName     string            `json:"serdeClassName,omitempty"`
	CryptoConfig       json.RawMessage   `json:"cryptoConfig,omitempty"`
}

// sinkSettings is a configuration, and what only the host knows.
type sinkSettings struct {
	*config.Config
	stock bool                 // Pulsar's own consumer could not be replaced
	specs map[string]inputSpec // by the topic or pattern as it was written
	// merger marks settings that were made up to read the events topic.
	merger bool
}

// loadSink returns nil only if the settings cannot be parsed, or are not a sink's.
func loadSink(hello *greeting, environ []string) (*sinkSettings, config.Problems) {
	var submitted submission
	if err := json.Unmarshal(hello.submitted, &submitted); err != nil {
		return nil, config.Problems{{File: settingsName, Message: "cannot read what Pulsar passed on: " + err.Error()}}
	}
	cfg, problems := parseHosted(settingsName, submitted.file(), submitted.Configs, hello, environ)
	if cfg == nil {
		return nil, problems
	}
	if cfg.Source != nil {
		return nil, config.Problems{{File: settingsName, Key: "cdc", Message: "makes this a source's file, which goes to `sources create`"}}
	}
	s := &sinkSettings{Config: cfg, stock: hello.role == "stock-sink", specs: submitted.InputSpecs}
	return s, withoutLines(slices.Concat(problems, s.adapt(&submitted), adaptProcess(cfg), s.adaptConsumerProperties()))
}

// parseHosted reads a file, whose `configs` are also given apart, with the greeting's secrets.
func parseHosted(name string, file, configs []byte, hello *greeting, environ []string) (*config.Config, config.Problems) {
	options := config.Options{Hosted: true, Environ: slices.Clone(environ), Secrets: map[string]string{}}
	absent := addSecrets(&options, hello, configs)
	cfg, problems := config.Parse(name, file, options)
	return cfg, append(problems, absent...)
}

func withoutLines(problems config.Problems) config.Problems {
	for i := range problems {
		problems[i].Line = 0
	}
	return problems
}

// file returns the settings as a user would have written them.
func (s submission) file() []byte {
	specs := s.InputSpecs
	s.Inputs, s.InputSpecs = nil, map[string]inputSpec{}
	var patterns []string
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec := specs[name]
		if spec.RegexPattern, spec.IsPattern = spec.IsPattern, false; spec.RegexPattern {
			patterns = append(patterns, name)
		} else {
			s.Inputs = append(s.Inputs, name)
		}
		// Only these need to be checked. The rest is for the consumer.
		if spec.SchemaType != "" || spec.SerdeClassName != "" || spec.CryptoConfig != nil || spec.RegexPattern && len(patterns) > 1 {
			spec.ReceiverQueueSize, spec.ConsumerProperties = 0, nil
			s.InputSpecs[name] = spec
		}
	}
	if len(patterns) > 0 {
		s.TopicsPattern = patterns[0]
	}
	text, _ := json.Marshal(s) // it was JSON a moment ago
	return text
}

// addSecrets makes each secret a variable if configs refers to it as one, and else the value of the
// key of its name. It returns a problem for each that the provider does not have.
func addSecrets(o *config.Options, hello *greeting, configs []byte) (absent config.Problems) {
	for _, name := range slices.Sorted(maps.Keys(hello.secrets)) {
		switch value := hello.secrets[name]; {
		case value == "":
			absent = append(absent, config.Problem{File: "secrets", Key: name, Message: "the worker's secrets provider has no value for it"})
		case bytes.Contains(configs, []byte("${"+name+"}")) || bytes.Contains(configs, []byte("${"+name+":-")):
			o.Environ = append(o.Environ, name+"="+value)
		default:
			o.Secrets[name] = value
		}
	}
	var written, resolved any
	if json.Unmarshal(configs, &written) == nil && json.Unmarshal(hello.resolved, &resolved) == nil {
		addResolved(o.Secrets, "", written, resolved)
	}
	return absent
}

// addResolved adds the values that the secrets provider has put in the place of references.
func addResolved(secrets map[string]string, key string, written, resolved any) {
	switch resolved := resolved.(type) {
	case string:
		if written != resolved {
			secrets[key] = resolved
		}
	case map[string]any:
		section, _ := written.(map[string]any)
		for name, value := range resolved {
			addResolved(secrets, strings.TrimPrefix(key+"."+name, "."), section[name], value)
		}
	}
}

// adapt gives Pulsar IO's own settings their meaning here.
func (s *sinkSettings) adapt(submitted *submission) (problems config.Problems) {
	warn := func(key, message string) { problems = append(problems, s.Problem(key, message, true)) }
	if submitted.Parallelism > 1 && s.Pulsar.SubscriptionType == "Shared" {
		warn("parallelism", "several instances on a Shared subscription cannot keep a row's records in order, so an older one "+
			"may win; set retainKeyOrdering or retainOrdering")
	}
	if submitted.TimeoutMs > 0 && s.stock {
		warn("timeoutMs", "the stock consumer delivers records again while Cassandra is away, and older ones may then win; remove it")
	} else if submitted.TimeoutMs > 0 {
		warn("timeoutMs", "has no effect: an outage is waited out, since a record delivered again out of turn could overwrite a newer row")
	}
	if submitted.MaxMessageRetries > 0 && s.DeadLetterTopic == "" {
		s.DeadLetterTopic = s.defaultDeadLetterTopic()
	}
	if s.Pulsar.Guarantee == "ATMOST_ONCE" {
		s.Sink.IgnoreErrors = sink.IgnoreAll // a bad record is acknowledged already
	}
	return problems
}

// adaptProcess leaves health and the form of the log to Pulsar IO.
func adaptProcess(cfg *config.Config) (problems config.Problems) {
	if cfg.HTTP.Explicit && cfg.HTTP.Address != "" {
		problems = append(problems, cfg.Problem("http.address", "has no effect under Pulsar IO; see the connector's status and the worker's metrics", true))
	}
	if cfg.Log.JSON {
		cfg.Log.JSON = false
		problems = append(problems, cfg.Problem("log.format", "has no effect under Pulsar IO, which formats the instance's log", true))
	}
	return problems
}

// defaultDeadLetterTopic follows Pulsar's TOPIC-SUBSCRIPTION-DLQ, with one topic for all the inputs.
func (s *sinkSettings) defaultDeadLetterTopic() string {
	name := strings.Join(strings.Fields(strings.ReplaceAll(s.Pulsar.Subscription, "/", " ")), "-") + "-DLQ"
	if len(s.Inputs) > 0 {
		if t, err := delivery.ParseTopic(s.Inputs[0]); err == nil {
			return t.Base + "-" + name
		}
	}
	if pattern, err := delivery.ParsePattern(s.TopicsPattern); err == nil {
		return "persistent://" + pattern.Namespace + "/" + name
	}
	return name
}

// Consumer properties that the sink's promises depend on. Those with a setting to use instead are
// errors, since to ignore them would be to read another subscription. The rest are left out.
var reservedProperties = map[string]string{
	"subscriptionName": "sourceSubscriptionName", "subscriptionType": "retainOrdering or retainKeyOrdering",
	"subscriptionMode": "a durable subscription", "topicNames": "inputs", "topicsPattern": "topicsPattern",

	"ackTimeoutMillis": "", "acknowledgementsGroupTimeMicros": "", "batchIndexAckEnabled": "", "retryEnable": "", "poolMessages": "",
	"startPaused": "", "autoAckOldestChunkedMessageOnQueueFull": "", "expireTimeOfIncompleteChunkedMessageMillis": "",
}

func (s *sinkSettings) adaptConsumerProperties() (problems config.Problems) {
	for _, input := range slices.Sorted(maps.Keys(s.specs)) {
		properties := s.specs[input].ConsumerProperties
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			key := "inputSpecs." + input + ".consumerProperties." + name
			switch instead, reserved := reservedProperties[name]; {
			case instead != "":
				problems = append(problems, s.Problem(key, "cannot be set for one consumer; use "+instead, false))
			case reserved && !s.stock:
				delete(properties, name)
				problems = append(problems, s.Problem(key, "has no effect: the sink decides when a message is acknowledged or delivered again", true))
			}
		}
	}
	return problems
}
