package cassandra

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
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
func explainConnect(ctx context.Context, settings *config.Cassandra, err error) error {
	text := err.Error()
	request, _ := errors.AsType[gocql.RequestError](err)
	switch {
	case is[*SettingError](err):
		return err
	case request != nil && request.Code() == gocql.ErrCodeCredentials && !authOutage.MatchString(text):
		return &SettingError{"auth.password", "Cassandra refused the user name or password: " + request.Message()}
	case strings.Contains(text, "authentication required"):
		return &SettingError{"auth.username", "Cassandra asks for a login; set auth.username and auth.password"}
	case isHangUp(err):
		if settings.TLS == nil && settings.Astra == nil && newNodeDialer(settings).demandsTLS(ctx) {
			return &SettingError{"ssl.provider", "Cassandra expects TLS on this port; set ssl.provider to JDK, and ssl.truststore.path if its CA is private"}
		}
		return fmt.Errorf("the connection was closed at once: %w", err)
	}
	key, problem := explainTLS(settings, err)
	if key == "" {
		return err
	}
	if settings.Astra != nil {
		key = "cloud.secureConnectBundle"
	}
	return &SettingError{key, problem + ": " + text}
}

// explainTLS returns an empty key unless err is a handshake that one side refused.
func explainTLS(settings *config.Cassandra, err error) (key, problem string) {
	text := err.Error()
	aboutCertificate := is[askedForCertificate](err) || strings.Contains(text, "certificate")
	anonymous := settings.TLS != nil && len(settings.TLS.Certificates) == 0
	switch {
	case is[x509.HostnameError](err):
		return "ssl.hostnameValidation", "Cassandra's certificate is for another host name"
	case is[x509.UnknownAuthorityError](err):
		return "ssl.truststore.path", "Cassandra's certificate is not signed by a trusted CA"
	case is[x509.CertificateInvalidError](err), is[*tls.CertificateVerificationError](err):
		return "ssl.truststore.path", "Cassandra's certificate is not valid"
	case is[tls.RecordHeaderError](err):
		return "ssl.provider", "Cassandra does not speak TLS on this port"
	case is[*config.CipherSuiteError](err):
		return "ssl.cipherSuites", "Cassandra prefers another cipher suite"
	case !isAlert(err):
		return "", ""
	case aboutCertificate && anonymous:
		return "ssl.keystore.path", "Cassandra asks for a client certificate"
	case aboutCertificate:
		return "ssl.keystore.path", "Cassandra refused the client certificate"
	}
	return "ssl.cipherSuites", "Cassandra refused the TLS handshake; it may have no cipher suite or version of TLS in common with this client"
}

// isAlert reports whether the server ended a connection with a TLS alert, for which crypto/tls exports no type.
func isAlert(err error) bool { return strings.Contains(err.Error(), "remote error: tls") }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// The server gives these the same codes as faults that lie with the client, so only their text tells.
// A refusal may quote the row's key, so those about writes must match from the start.
var (
	authOutage    = regexp.MustCompile(`(?i)unable to perform authentication|error during authentication|cannot achieve consistency`)
	missingSchema = regexp.MustCompile(`(?i)^(unconfigured table|undefined column name|unknown (identifier|keyspace|table|field|type)|(keyspace|table) \S+ (does not|doesn't) exist)`)
	noListRead    = regexp.MustCompile(`(?i)^guardrail read_before_write_list`)
	// serverState is what the server says when a write is stopped by a node's condition or settings, or by a
	// consistency level that the keyspace or the statement cannot have. Any other record would fare the same.
	serverState = regexp.MustCompile(`(?i)^(guardrail (write_consistency|user_timestamps|\w*disk_usage)|write request failed because disk usage|` +
		`consistency level \w+ (is )?not |write operation require a read but consistency)`)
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
