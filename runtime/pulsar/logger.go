package pulsar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	librarylog "github.com/apache/pulsar-client-go/pulsar/log"

	"cqlflow/runtime/config"
)

// A logSink takes the library's log, which is also the only place where it says why a connection failed.
type logSink struct {
	log     *slog.Logger
	secrets *strings.Replacer
	failure atomic.Pointer[error] // of the last connection attempt
	damage  sync.Map              // consumerKey -> func(delivery.Position)
}

// A handshakeError is the broker's answer to a login that it did not accept.
type handshakeError struct{ reason string }

func (e *handshakeError) Error() string { return e.reason }

func newLogSink(log *slog.Logger, auth *config.PulsarAuth) *logSink {
	var pairs []string
	for _, secret := range []config.Secret{auth.Token, auth.Password, auth.ClientSecret} {
		if secret != "" {
			pairs = append(pairs, string(secret), "***")
		}
	}
	return &logSink{log: log, secrets: strings.NewReplacer(pairs...)}
}

// A libraryLogger is the library's view of a logSink. The library's debug lines and most of its
// fields are dropped, as they hold whole commands and messages. Its warnings are mostly routine.
type libraryLogger struct {
	sink  *logSink
	topic string
	name  string // of a consumer
	entry any    // the id of the one that the line is about
	err   error
}

func (l libraryLogger) with(fields librarylog.Fields) libraryLogger {
	if topic, ok := fields["topic"]; ok {
		l.topic = trueName(fmt.Sprint(topic))
	}
	if name, ok := fields["name"].(string); ok {
		l.name = name
	}
	l.entry = fields["msgID"]
	return l
}

func (l libraryLogger) SubLogger(f librarylog.Fields) librarylog.Logger { return l.with(f) }
func (l libraryLogger) WithFields(f librarylog.Fields) librarylog.Entry { return l.with(f) }
func (l libraryLogger) WithField(string, any) librarylog.Entry          { return l }
func (l libraryLogger) WithError(err error) librarylog.Entry            { l.err = err; return l }

func (libraryLogger) Debug(...any)                     {}
func (libraryLogger) Debugf(string, ...any)            {}
func (l libraryLogger) Info(args ...any)               { l.write(slog.LevelDebug, fmt.Sprint(args...)) }
func (l libraryLogger) Infof(form string, args ...any) { l.Info(fmt.Sprintf(form, args...)) }
func (l libraryLogger) Warnf(form string, args ...any) { l.Warn(fmt.Sprintf(form, args...)) }

func (l libraryLogger) Errorf(form string, args ...any) { l.Error(fmt.Sprintf(form, args...)) }

func (l libraryLogger) Warn(args ...any) {
	text := fmt.Sprint(args...)
	l.noteFailure(text)
	l.write(slog.LevelDebug, text)
}

// Error warns of a message that the library cannot unpack. Its other errors reach our callers.
func (l libraryLogger) Error(args ...any) {
	text, level := fmt.Sprint(args...), slog.LevelDebug
	l.noteDamage(text)
	if strings.HasPrefix(text, "handle message") || strings.Contains(text, "too big frame") {
		level = slog.LevelWarn
	}
	l.write(level, text)
}

func (l libraryLogger) noteFailure(text string) {
	var failure error
	if reason, refused := strings.CutPrefix(text, "Failed to establish connection with broker: "); refused {
		failure = &handshakeError{l.sink.secrets.Replace(strings.Trim(reason, "'"))}
	} else if says(errors.New(text), "Failed to connect to broker", "initial handshake", "auth credentials") {
		failure = l.err
	}
	if failure != nil {
		l.sink.failure.Store(&failure)
	}
}

func (l libraryLogger) write(level slog.Level, text string) {
	ctx := context.Background()
	if !l.sink.log.Enabled(ctx, level) {
		return
	}
	attrs := []any{"message", l.sink.secrets.Replace(text)}
	if l.topic != "" {
		attrs = append(attrs, "topic", l.topic)
	}
	if l.err != nil {
		attrs = append(attrs, "error", l.sink.secrets.Replace(l.err.Error()))
	}
	l.sink.log.Log(ctx, level, "Pulsar client", attrs...)
}
