package config

import (
	"fmt"
	"testing"
)

const mailKeys = "notify.smtp: {address: mail, from: 'Flow <f@example.com>', to: [a@example.com, b@example.com]}\n"

func TestOpsSettings(t *testing.T) {
	equal(t, clean(t, table, Options{}).Ops, Ops{RestartAttempts: 5})
	ops := clean(t, mailKeys+"restartAttempts: 0\nnotify.webhook: https://hooks.example.com/a@"+canary+table, Options{}).Ops
	equal(t, fmt.Sprint(ops.RestartAttempts, ops.Webhook, *ops.SMTP),
		`0****{mail:587 starttls  **** "Flow" <f@example.com> [<a@example.com> <b@example.com>]}`)
	equal(t, clean(t, mailKeys+"notify.smtp.security: tls"+table, Options{}).Ops.SMTP.Address, "mail:465")
	clean(t, "notify.webhook: ${UNSET}"+table, Options{Offline: true})
}

func TestOpsProblems(t *testing.T) {
	const login = "notify.smtp.password: " + canary + "\n"
	for text, want := range map[string][]string{
		"restartAttempts: -1":                   {"1: restartAttempts: …too small"},
		"notify.webhook: example.com/" + canary: {"1: notify.webhook: is not an http"},
		"notify.webhok: https://h/" + canary:    {"1: notify.webhok: unknown key; did you mean notify.webhook?"},
		"notify.smtp: {address: mail, to: ops}": {"1: notify.smtp.from: is needed", "1: notify.smtp.to: takes addresses"},
		mailKeys + login:                        {"2: notify.smtp.password: and notify.smtp.username go together"},
		mailKeys + login + "notify.smtp.username: u\nnotify.smtp.security: none": {"4: notify.smtp.security: …in the clear"},
	} {
		_, problems := Parse("f.yaml", []byte(text+table), Options{})
		wantProblems(t, problems, want...)
	}
	_, problems := Parse("f.yaml", []byte("restartAttempts: 2"+table), Options{Hosted: true})
	wantProblems(t, problems, "1: warning: restartAttempts: has no effect under Pulsar IO")
}
