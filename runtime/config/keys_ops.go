package config

import "net/mail"

var restartKeys = []key{
	{name: "restartAttempts", kind: kindInt, def: "5", doc: "How many times in a row a pipeline that has failed is [started again](operations.md#restarts)"},
}

var notifyKeys = []key{
	{name: "notify.webhook", secret: true, doc: "A URL that is sent JSON when a pipeline gives up, and when `cdc_raw` is half full"},
	{name: "notify.smtp.address", doc: "`host` or `host:port` of a mail server that is told the same. The port is 587, or 465 under `tls`"},
	{name: "notify.smtp.from", doc: "The sender's address"},
	{name: "notify.smtp.to", kind: kindList, doc: "The recipients' addresses"},
	{name: "notify.smtp.security", kind: kindChoice, def: "starttls", choices: []string{"starttls", "tls", "none"},
		doc: "How the connection is encrypted. The server's certificate must be one that the system trusts"},
	{name: "notify.smtp.username", doc: "To log in to the mail server"},
	{name: "notify.smtp.password", secret: true, doc: "The password of that user"},
}

// Ops is what a standalone process does about a pipeline in trouble.
type Ops struct {
	RestartAttempts int
	Webhook         Secret // a URL, or empty
	SMTP            *SMTP  // nil for none
}

// SMTP is where mail is sent.
type SMTP struct {
	Address  string // host:port
	Security string // "starttls", "tls" or "none"
	Username string
	Password Secret
	From     *mail.Address
	To       []*mail.Address
}

func (l *loader) ops() Ops {
	if l.Hosted {
		for _, s := range append(l.under("restartAttempts"), l.under("notify")...) {
			l.warn(s.canonical, "has no effect under Pulsar IO, where the worker restarts what fails")
		}
		return Ops{}
	}
	ops := Ops{RestartAttempts: l.number("restartAttempts"), Webhook: l.secret("notify.webhook"), SMTP: l.smtp()}
	if u, _ := parseWebURL(string(ops.Webhook)); ops.Webhook != "" && u == nil {
		l.fail("notify.webhook", "is not an http:// or https:// URL")
	}
	return ops
}

func (l *loader) smtp() *SMTP {
	const prefix = "notify.smtp."
	if len(l.under("notify.smtp")) == 0 {
		return nil
	}
	for _, name := range []string{"address", "from", "to"} {
		if !l.given(prefix + name) {
			l.fail(prefix+name, "is needed to send mail")
		}
	}
	s := &SMTP{Security: l.text(prefix + "security"), Username: l.text(prefix + "username"), Password: l.secret(prefix + "password")}
	port := 587
	if s.Security == "tls" {
		port = 465
	}
	if address := l.text(prefix + "address"); address != "" {
		for _, checked := range l.addresses(prefix+"address", []string{address}, port) {
			s.Address = checked
		}
	}
	mailbox := func(name, text string) *mail.Address {
		address, err := mail.ParseAddress(text)
		if err != nil && text != "" {
			l.fail(prefix+name, "takes addresses such as ops@example.com (%v)", err)
		}
		return address
	}
	s.From = mailbox("from", l.text(prefix+"from"))
	for _, text := range l.list(prefix + "to") {
		s.To = append(s.To, mailbox("to", text))
	}
	switch {
	case l.given(prefix+"username") != l.given(prefix+"password"):
		l.fail(prefix+"password", "and notify.smtp.username go together; set both or neither")
	case s.Password != "" && s.Security == "none":
		l.fail(prefix+"security", "is none, which would send the password in the clear; use starttls or tls")
	}
	return s
}
