package config

import (
	"log/slog"
	"net"
	"net/mail"
	"strconv"
	"strings"
)

func (l *loader) http() HTTP {
	const name = "http.address"
	address := l.text(name)
	if on, isBool := booleans[strings.ToLower(address)]; isBool && !on {
		return HTTP{Explicit: true}
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || host != "" && !isHost(host) {
		l.fail(name, "%s is not host:port, :port or off", quote(address))
		return HTTP{}
	}
	return HTTP{Address: address, Explicit: l.given(name)}
}

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (l *loader) log() Log {
	return Log{JSON: l.text("log.format") == "json", Level: logLevels[l.text("log.level")]}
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
