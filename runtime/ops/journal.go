package ops

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxErrors     = 20
	maxErrorBytes = 1000
)

// An Error is something that a pipeline logged as an error or a warning.
type Error struct {
	Time    time.Time `json:"time"` // of the last
	Count   int64     `json:"count"`
	Warning bool      `json:"warning"`
	Message string    `json:"message"`
	Detail  string    `json:"detail,omitempty"`
}

// A Journal keeps the latest errors and warnings of a log. The zero value is empty.
type Journal struct {
	mu     sync.Mutex
	errors []Error // the latest first
}

// Tap returns a logger that writes to the journal as well as to log, whatever log's level is.
func (j *Journal) Tap(log *slog.Logger) *slog.Logger {
	return slog.New(slog.NewMultiHandler(log.Handler(), journalHandler{journal: j}))
}

// Recent returns the entries, the latest first.
func (j *Journal) Recent() []Error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.errors)
}

var leadingPosition = regexp.MustCompile(`^\S+/\d+@[\d:]+: `)

// reason is a message without the position of the record that it is about.
func reason(message string) string { return leadingPosition.ReplaceAllString(message, "") }

// add counts a message that is already there as a repeat, so that one fault does not hide the others.
func (j *Journal) add(e Error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if i := slices.IndexFunc(j.errors, func(old Error) bool { return reason(old.Message) == reason(e.Message) }); i >= 0 {
		e.Count += j.errors[i].Count
		j.errors = slices.Delete(j.errors, i, i+1)
	}
	j.errors = slices.Insert(j.errors[:min(len(j.errors), maxErrors-1)], 0, e)
}

type journalHandler struct {
	journal *Journal
	attrs   []slog.Attr
}

func (journalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (h journalHandler) WithGroup(string) slog.Handler { return h }

func (h journalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return journalHandler{h.journal, slices.Concat(h.attrs, attrs)}
}

func (h journalHandler) Handle(_ context.Context, r slog.Record) error {
	var details []string
	r.AddAttrs(h.attrs...)
	for a := range r.Attrs {
		details = append(details, a.Key+": "+Shorten(a.Value.Resolve().String()))
	}
	h.journal.add(Error{
		Time: r.Time, Count: 1, Warning: r.Level < slog.LevelError,
		Message: Shorten(r.Message), Detail: Shorten(strings.Join(details, ", ")),
	})
	return nil
}

// Shorten bounds the length of an error's text, and makes it valid UTF-8.
func Shorten(text string) string {
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
