package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"cqlflow/functions"
	"cqlflow/runtime/config"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 16 << 20
)

// A boundedTransport limits a reply, which pkg/sr reads whole.
type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

// servers is the addresses of one registry. Each has its own client, since pkg/sr moves on to the
// next address only when it cannot connect, and not when a proxy answers for a dead server.
type servers struct {
	urls    []string
	clients []*sr.Client
	current int // the one that last answered
	retry   functions.Retry
	log     *slog.Logger
}

func newServers(settings *config.Registry, retry functions.Retry, log *slog.Logger) (*servers, error) {
	if len(settings.URLs) == 0 {
		return nil, errors.New("the schema registry has no URL")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings.TLS.Clone(), IdleConnTimeout: 5 * time.Second}
	options := []sr.ClientOpt{sr.HTTPClient(&http.Client{Transport: boundedTransport{transport}, Timeout: requestTimeout}), sr.UserAgent("cqlflow")}
	if settings.Token != "" {
		options = append(options, sr.BearerToken(string(settings.Token)))
	} else if settings.Username != "" {
		options = append(options, sr.BasicAuth(settings.Username, string(settings.Password)))
	}
	s := &servers{urls: settings.URLs, retry: retry, log: log}
	for _, url := range settings.URLs {
		client, err := sr.NewClient(append(options, sr.URLs(url))...)
		if err != nil {
			return nil, fmt.Errorf("schema registry at %s: %w", url, err)
		}
		s.clients = append(s.clients, client)
	}
	return s, nil
}

// do repeats request, at each address in turn, until it succeeds or fails in a way that is final.
func (s *servers) do(ctx context.Context, request func(*sr.Client) error, final func(error) bool) error {
	var failure error
	err := s.retry.Do(ctx, func() error {
		for range s.clients {
			if failure = request(s.clients[s.current]); failure == nil || final(failure) {
				return nil
			}
			if errors.As(failure, new(*http.MaxBytesError)) {
				failure = fmt.Errorf("the schema registry at %s sent a reply of more than %d MiB; check its URL, and the size of its schemas", s.urls[s.current], maxReplyBytes>>20)
				return nil
			}
			s.moveOn()
		}
		return failure
	}, func(err error) bool {
		s.log.Warn("the schema registry is unavailable; waiting for it", "url", strings.Join(s.urls, ","), "error", describe(err))
		return true
	})
	switch {
	case err == nil:
		return failure
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("gave up on the schema registry at %s after retry.maxRetries attempts: %s", strings.Join(s.urls, ","), describe(err))
}

func (s *servers) moveOn() { s.current = (s.current + 1) % len(s.clients) }

// greet returns nil if a registry answers. Reading a schema by id is the one right that a consumer is sure to need.
func greet(ctx context.Context, client *sr.Client) error {
	if _, err := client.SchemaByID(ctx, math.MaxInt32); !isNotFound(err) {
		return err
	}
	return nil
}

var errUnsupported = errors.New("the registry does not have this part of the API")

// orUnsupported is for the error of a request that not every registry knows. One that does not answers as a proxy
// does whose registry is down, so a request that they all know tells the two apart.
func orUnsupported(ctx context.Context, client *sr.Client, err error) error {
	unknown := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnprocessableEntity, http.StatusNotImplemented}
	if response, ok := errors.AsType[*sr.ResponseError](err); ok && !isNotFound(err) && slices.Contains(unknown, response.StatusCode) && greet(ctx, client) == nil {
		return errUnsupported
	}
	return err
}

// describe leaves out the body of a response, which may be a whole page and may echo the request.
func describe(err error) string {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return err.Error()
	}
	text := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if response.ErrorCode != 0 {
		text += fmt.Sprintf(", error code %d", response.ErrorCode)
	}
	return text
}

// isNotFound reports the registry's own word that it lacks something. Any proxy can say 404.
func isNotFound(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok || response.StatusCode != http.StatusNotFound {
		return errors.Is(err, errUnsupported)
	}
	code := response.ErrorCode
	return code == sr.ErrSchemaNotFound.Code || code == sr.ErrSubjectNotFound.Code || code == sr.ErrVersionNotFound.Code
}

// Check waits until the registry answers, and fails if it refuses the settings.
func Check(ctx context.Context, settings *config.Registry, retry functions.Retry, log *slog.Logger) error {
	s, err := newServers(settings, retry, log)
	if err != nil {
		return err
	}
	err = s.do(ctx, func(client *sr.Client) error { return greet(ctx, client) }, func(err error) bool { return settingsProblem(settings, err) != "" })
	if problem := settingsProblem(settings, err); problem != "" {
		return fmt.Errorf("cannot use the schema registry at %s: %s", s.urls[s.current], problem)
	}
	return err
}

func settingsProblem(settings *config.Registry, err error) string {
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		return responseProblem(settings, response)
	}
	if wrongName, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("its certificate is not for this host name (%v)", wrongName)
	}
	if suite, ok := errors.AsType[*config.CipherSuiteError](err); ok {
		return suite.Error()
	}
	alert, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "its certificate is not signed by a trusted CA; check schema.registry.ssl.truststore.location"
	case errors.As(err, new(x509.CertificateInvalidError)), errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Sprintf("its certificate is not valid (%v)", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return "it expects plain text, not TLS; use an http:// URL"
	case isNetwork && alert.Op == "remote error":
		return fmt.Sprintf("it refused the TLS handshake (%v); check the client certificate in schema.registry.ssl.keystore.location", alert.Err)
	}
	return ""
}

func responseProblem(settings *config.Registry, response *sr.ResponseError) string {
	var problem string
	switch status := response.StatusCode; {
	case status == http.StatusNotFound, status == http.StatusBadRequest:
		problem = "what answers there is not a schema registry; check the URL's scheme, port and path"
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return ""
	case settings.Token != "":
		problem = "it refused the bearer token"
	case settings.Username == "":
		problem = "it requires a user name and password, or a token"
	case status == http.StatusForbidden:
		problem = fmt.Sprintf("the password for %q is wrong, or that user may not read schemas", settings.Username)
	default:
		problem = fmt.Sprintf("wrong user name or password for %q", settings.Username)
	}
	return fmt.Sprintf("%s (%s)", problem, describe(response))
}
