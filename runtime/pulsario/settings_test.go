package pulsario

import (
	"fmt"
	"strings"
	"testing"
)

const (
	oneInput = `"inputSpecs": {"in": {}}`
	table    = `"topic": {"in": {"shop": {"orders": {"mapping": "id=key"}}}}`
)

func load(t *testing.T, hello greeting, wrapper, configs string) (*sinkSettings, string) {
	t.Helper()
	hello.submitted = fmt.Appendf(nil, `{"tenant": "acme", "namespace": "shop", "name": "orders", "className": "x.Y",
		"secrets": {"auth.password": "path"}, %s, "configs": {%s %s}}`, wrapper, configs, table)
	s, problems := loadSink(&hello, nil)
	if s == nil {
		t.Fatal(problems)
	}
	var text []string
	for _, p := range problems {
		text = append(text, p.String())
	}
	return s, strings.Join(text, "\n")
}

func TestSinkSettings(t *testing.T) {
	for name, c := range map[string]struct {
		role, wrapper, configs string
		problem                string // the start of the only one
		deadLetters            string
	}{
		"plain":           {wrapper: oneInput, configs: `"port": 9042.0, "stockConsumer": false, "executableDirectory": "/opt",`},
		"shared":          {wrapper: oneInput + `, "parallelism": 2`, problem: "sink.json: warning: parallelism: several instances on a Shared"},
		"key shared":      {wrapper: oneInput + `, "parallelism": 2, "retainKeyOrdering": true`},
		"timeout":         {wrapper: oneInput + `, "timeoutMs": 5`, problem: "sink.json: warning: timeoutMs: has no effect"},
		"stock timeout":   {role: "stock-sink", wrapper: oneInput + `, "timeoutMs": 5`, problem: "sink.json: warning: timeoutMs: the stock consumer"},
		"health":          {wrapper: oneInput, configs: `"http.address": ":80",`, problem: "sink.json: warning: http.address"},
		"password":        {wrapper: oneInput, configs: `"auth": {"username": "a", "password": "b"},`, problem: "sink.json: warning: auth.password: Pulsar logs"},
		"named letters":   {wrapper: oneInput + `, "maxMessageRetries": 1, "deadLetterTopic": "dead"`, deadLetters: "dead"},
		"our letters":     {wrapper: oneInput + `, "maxMessageRetries": 1`, configs: `"deadLetterTopic": "dead",`, deadLetters: "dead"},
		"default letters": {wrapper: oneInput + `, "maxMessageRetries": 1`, deadLetters: "persistent://public/default/in-acme-shop-orders-DLQ"},
		"pattern": {
			wrapper:     `"inputs": ["persistent://a/b/i.*"], "inputSpecs": {"persistent://a/b/i.*": {"isRegexPattern": true}}, "maxMessageRetries": 1`,
			deadLetters: "persistent://a/b/acme-shop-orders-DLQ",
		},
		"two patterns": {
			wrapper: `"inputSpecs": {"i.*": {"isRegexPattern": true}, "j.*": {"isRegexPattern": true}}`, problem: "sink.json: inputSpecs.j.*: is a second pattern",
		},
		"serde":      {wrapper: `"inputSpecs": {"in": {"serdeClassName": "a.B"}}`, problem: "sink.json: inputSpecs.in.serdeClassName"},
		"encryption": {wrapper: `"inputSpecs": {"in": {"cryptoConfig": {"cryptoKeyReaderClassName": "a.B"}}}`, problem: "sink.json: inputSpecs.in.cryptoConfig"},
		"transform":  {wrapper: oneInput + `, "transformFunctionClassName": "a.B"`, problem: "sink.json: transformFunctionClassName"},
		"another subscription": {
			wrapper: `"inputSpecs": {"in": {"consumerProperties": {"subscriptionName": "x"}}}`,
			problem: "sink.json: inputSpecs.in.consumerProperties.subscriptionName: cannot be set",
		},
	} {
		s, problems := load(t, greeting{role: c.role}, c.wrapper, c.configs)
		if !strings.HasPrefix(problems, c.problem) || strings.Contains(problems, "\n") || c.problem == "" && problems != "" {
			t.Errorf("%s: problems %q, want %q", name, problems, c.problem)
		}
		if s.DeadLetterTopic != c.deadLetters {
			t.Errorf("%s: dead letters go to %q, want %q", name, s.DeadLetterTopic, c.deadLetters)
		}
	}
}

func TestSecrets(t *testing.T) {
	const password, reference = "c4nary${x}", `"auth": {"username": "app", "password": "${DB}"},`
	for name, c := range map[string]struct {
		hello            greeting
		configs, problem string
	}{
		"by key":          {hello: greeting{secrets: map[string]string{"auth.password": password}}, configs: `"auth.username": "app",`},
		"by reference":    {hello: greeting{secrets: map[string]string{"DB": password}}, configs: reference},
		"by the provider": {hello: greeting{resolved: []byte(`{"auth": {"username": "app", "password": "` + password + `"}}`)}, configs: reference},
		"misspelt":        {hello: greeting{secrets: map[string]string{"auth.pasword": password}}, problem: "secrets: auth.pasword: "},
		"absent":          {hello: greeting{secrets: map[string]string{"auth.password": ""}}, problem: "secrets: auth.password: the worker's"},
	} {
		s, problems := load(t, c.hello, oneInput, c.configs)
		if !strings.HasPrefix(problems, c.problem) || strings.Contains(problems, "c4nary") {
			t.Errorf("%s: problems %q, want %q", name, problems, c.problem)
		}
		if c.problem == "" && (problems != "" || s.Cassandra.Password != password) {
			t.Errorf("%s: the password is %q, with problems %q", name, string(s.Cassandra.Password), problems)
		}
	}
}
