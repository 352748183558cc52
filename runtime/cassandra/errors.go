package cassandra

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/gocql/gocql"

	"cqlflow/functions/sink"
	"cqlflow/runtime/config"
)

// A SettingError is a failure to connect that only a change of configuration can mend.
type SettingError struct {
	Key     string
	Message string
}

func (e *SettingError) Error() string { return e.Key + ": " + e.Message }

// A connectWatcher keeps the reason that a connection failed, which the driver reports only as text.
type connectWatcher struct {
	mu  sync.Mutex
	err error
}

func (w *connectWatcher) ObserveConnect(c gocql.ObservedConnect) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A node that answers says more than one that is down.
	if c.Err != nil && (w.err == nil || !errors.Is(c.Err, syscall.ECONNREFUSED)) {
		w.err = c.Err
	}
}

func (w *connectWatcher) worst(fallback error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	}
	return fallback
}

// explainConnect names the setting that a failure to connect points to, if there is one.
func explainConnect(settings *config.Cassandra, err error) error {
	trust, identity, check := "ssl.truststore.path", "ssl.keystore.path", "ssl.hostnameValidation"
	if settings.Astra != nil {
		trust, identity, check = "cloud.secureConnectBundle", "cloud.secureConnectBundle", "cloud.secureConnectBundle"
	}
	text := err.Error()
	request, _ := errors.AsType[gocql.RequestError](err)
	switch {
	case is[*SettingError](err):
		return err
	case request != nil && request.Code() == gocql.ErrCodeCredentials && !authOutage.MatchString(text):
		return &SettingError{"auth.password", "Cassandra refused the user name or password: " + request.Message()}
	case strings.Contains(text, "authentication required"):
		return &SettingError{"auth.username", "Cassandra asks for a login; set auth.username and auth.password"}
	case is[x509.HostnameError](err):
		return &SettingError{check, "Cassandra's certificate is for another host name: " + text}
	case is[x509.UnknownAuthorityError](err):
		return &SettingError{trust, "Cassandra's certificate is not signed by a trusted CA: " + text}
	case is[x509.CertificateInvalidError](err):
		return &SettingError{trust, "Cassandra's certificate is not valid: " + text}
	case strings.Contains(text, "remote error: tls") && strings.Contains(text, "certificate"):
		return &SettingError{identity, "Cassandra refused the client certificate, or asks for one: " + text}
	case strings.Contains(text, "remote error: tls"):
		return &SettingError{"ssl.provider", "Cassandra refused the TLS handshake; check the client certificate and ssl.cipherSuites: " + text}
	case is[tls.RecordHeaderError](err):
		return &SettingError{"ssl.provider", "Cassandra does not speak TLS on this port"}
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("the connection was closed at once; if Cassandra is up, check that ssl.* matches its client_encryption_options: %w", err)
	}
	return err
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// The server gives these the same codes as faults that lie with the client, so only their text tells.
var (
	authOutage    = regexp.MustCompile(`(?i)unable to perform authentication|error during authentication|cannot achieve consistency`)
	missingSchema = regexp.MustCompile(`(?i)^(unconfigured table|undefined column name|unknown (identifier|keyspace|table|field|type)|(keyspace|table) \S+ (does not|doesn't) exist)`)
	noListRead    = regexp.MustCompile(`(?i)guardrail read_before_write_list`)
	// serverState is what the server says when it is a node's condition that stops a write.
	serverState = regexp.MustCompile(`(?i)disk usage|guardrail write_consistency|is not writable|read-only`)
)

// errTypeChanged is a value that was encoded for another type than the server now has.
var errTypeChanged = errors.New("a column's type has changed")

// classify says what became of a request that failed with err.
func classify(err error) error {
	if err == nil {
		return nil
	}
	return &sink.Failure{Outcome: outcome(err), Err: err}
}

func outcome(err error) sink.Outcome {
	request, answered := errors.AsType[gocql.RequestError](err)
	switch {
	case errors.Is(err, gocql.ErrNoConnections), errors.Is(err, gocql.ErrNoStreams), errors.Is(err, gocql.ErrSessionClosed):
		return sink.NotApplied
	case errors.Is(err, gocql.ErrFrameTooBig):
		return sink.Refused
	case isTypeChange(err):
		return sink.Stale
	case !answered:
		return sink.Uncertain
	}
	switch code, message := request.Code(), request.Message(); {
	case code == gocql.ErrCodeInvalid && missingSchema.MatchString(message):
		return sink.Stale
	case code == gocql.ErrCodeInvalid && noListRead.MatchString(message):
		return sink.NoListRead
	case code == gocql.ErrCodeInvalid && serverState.MatchString(message),
		code == gocql.ErrCodeUnavailable, code == gocql.ErrCodeOverloaded,
		code == gocql.ErrCodeBootstrapping, code == gocql.ErrCodeUnauthorized:
		return sink.NotApplied
	case code == gocql.ErrCodeInvalid, code == gocql.ErrCodeSyntax, code == gocql.ErrCodeFunctionFailure:
		return sink.Refused
	default:
		return sink.Uncertain
	}
}

// isTypeChange also covers a column that has become a tuple, for which the driver counts more values.
func isTypeChange(err error) bool {
	return errors.Is(err, errTypeChanged) || !is[gocql.RequestError](err) && strings.Contains(err.Error(), "values send got")
}
