package kafka

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const warningInterval = 30 * time.Second

// A sparseLog gives each warning at most once per warningInterval, and repeats it at debug level.
type sparseLog struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time // by message
}

func newSparseLog(log *slog.Logger) *sparseLog {
	return &sparseLog{log: log, last: map[string]time.Time{}}
}

func (s *sparseLog) warn(message string, args ...any) {
	level := slog.LevelDebug
	s.mu.Lock()
	if time.Since(s.last[message]) >= warningInterval {
		s.last[message] = time.Now()
		level = slog.LevelWarn
	}
	s.mu.Unlock()
	s.log.Log(context.Background(), level, message, args...)
}

// clientLog routes franz-go's log. Its errors are only warnings here, since those that matter also
// reach a caller. Its debug level, which traces every request, is never asked for.
type clientLog struct{ sparse *sparseLog }

func (l clientLog) Level() kgo.LogLevel {
	if l.sparse.log.Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelWarn
}

func (l clientLog) Log(level kgo.LogLevel, message string, args ...any) {
	message = "Kafka client: " + message
	if level > kgo.LogLevelWarn || isOwnDoing(args) {
		l.sparse.log.Debug(message, args...)
		return
	}
	l.sparse.warn(message, args...)
}

// isOwnDoing reports a log entry about a request that this process cancelled.
func isOwnDoing(args []any) bool {
	for _, arg := range args {
		if err, ok := arg.(error); ok && (errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed)) {
			return true
		}
	}
	return false
}
