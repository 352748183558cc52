package pulsar

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/runtime/config"
)

// A refusal is a failure to log in that waiting will not cure.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

func (c *Client) authentication(ctx context.Context) (pulsar.Authentication, error) {
	p := c.cfg.Pulsar
	switch p.Auth.Method {
	case "token":
		if _, err := c.token(); err != nil {
			return nil, err
		}
		return pulsar.NewAuthenticationTokenFromSupplier(c.token), nil
	case "tls":
		// The certificate itself is presented through p.TLS.
		return pulsar.NewAuthenticationFromTLSCertSupplier(func() (*tls.Certificate, error) {
			if p.TLS == nil || len(p.TLS.Certificates) == 0 {
				return new(tls.Certificate), nil
			}
			return &p.TLS.Certificates[0], nil
		}), nil
	case "basic":
		return pulsar.NewAuthenticationBasic(p.Auth.Username, string(p.Auth.Password))
	case "oauth2":
		return c.oauth2(ctx)
	}
	return nil, nil
}

func (c *Client) token() (string, error) {
	auth := &c.cfg.Pulsar.Auth
	token := string(auth.Token)
	if auth.TokenFile != "" {
		data, err := os.ReadFile(auth.TokenFile)
		if err != nil {
			return "", refuse("reading the Pulsar token: %w", err)
		}
		token = string(data)
	}
	if token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")); token == "" {
		return "", refuse("the Pulsar token is empty")
	}
	return token, nil
}

// greet connects to any one of the service URL's hosts.
func (c *Client) greet(ctx context.Context) error {
	serviceURL := c.cfg.Pulsar.ServiceURL
	if strings.HasPrefix(serviceURL, "http") {
		_, err := await(ctx, func() ([]string, error) { return listTopics(c.library, "public/default") }, nil)
		if err == nil || says(err, "Code: 403", "Code: 404", "nauthorized to validate") {
			return nil // logged in, though not to that namespace
		}
		if says(err, "Code: 401") {
			err = &handshakeError{"HTTP status 401"}
		}
		return c.explain(serviceURL, err)
	}
	var failures []error
	for _, broker := range brokerURLs(serviceURL) {
		c.logs.failure.Store(nil)
		_, err := await(ctx, func() (struct{}, error) { return struct{}{}, dial(c.library, broker) }, nil)
		if err == nil {
			return nil
		}
		if cause := c.logs.failure.Load(); cause != nil {
			err = *cause
		}
		if broker.Scheme == "pulsar" && says(err, "EOF", "connection reset") && c.answersTLS(ctx, broker.Host) {
			return refuse("Pulsar at %s expects TLS on that port; use a pulsar+ssl:// URL", broker)
		}
		failures = append(failures, c.explain(broker.String(), err))
	}
	return errors.Join(failures...)
}

// answersTLS tells a port that hangs up on plain text from a proxy whose broker is down. It sends no credentials.
func (c *Client) answersTLS(ctx context.Context, address string) bool {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: c.cfg.Pulsar.ConnectionTimeout}}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return errors.As(err, new(*tls.CertificateVerificationError)) || says(err, "remote error: tls")
	}
	_ = conn.Close()
	return true
}

// brokerURLs splits a service URL such as pulsar://a,b:6650.
func brokerURLs(serviceURL string) []*url.URL {
	scheme, hosts, _ := strings.Cut(serviceURL, "://")
	hosts, _, _ = strings.Cut(hosts, "/")
	port := "6650"
	if scheme != "pulsar" {
		port = "6651"
	}
	var urls []*url.URL
	for _, host := range strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' || r == ';' }) {
		u := &url.URL{Scheme: scheme, Host: host}
		if u.Port() == "" {
			u.Host = net.JoinHostPort(u.Hostname(), port)
		}
		urls = append(urls, u)
	}
	return urls
}

// explain says which setting a failure to connect comes down to.
func (c *Client) explain(broker string, err error) error {
	var handshake *handshakeError
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return refuse("the certificate of Pulsar at %s is for another host name: %w", broker, err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return refuse("the certificate of Pulsar at %s is not signed by a trusted CA; check pulsar.tlsTrustCertsFilePath: %w", broker, err)
	case errors.As(err, new(x509.CertificateInvalidError)), errors.As(err, new(*tls.CertificateVerificationError)):
		return refuse("the certificate of Pulsar at %s is not valid: %w", broker, err)
	case errors.As(err, new(*config.CipherSuiteError)):
		return refuse("Pulsar at %s prefers another cipher suite: %w", broker, err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return refuse("Pulsar at %s does not speak TLS on that port: %w", broker, err)
	case says(err, "remote error: tls") && says(err, "certificate"):
		return refuse("Pulsar at %s refused the client certificate, or needs one: %w", broker, err)
	case says(err, "remote error: tls: handshake failure", "remote error: tls: protocol version"):
		return refuse("Pulsar at %s refused the TLS version, the ciphers or the client certificate: %w", broker, err)
	case errors.As(err, &handshake) && !says(err, "not ready", "aximum number", "oo many", "unavailable"):
		return refuse("Pulsar at %s %s: %w", broker, loginRefusals[c.cfg.Pulsar.Auth.Method], err)
	case says(err, "EOF", "connection reset"):
		return fmt.Errorf("%s hung up; if this lasts, check that the URL's scheme suits the port, and any client certificate: %w", broker, err)
	}
	return fmt.Errorf("%s: %w", broker, err)
}

var loginRefusals = map[string]string{
	"":       "demands a login; set pulsar.authPlugin and pulsar.authParams",
	"token":  "refused the token",
	"tls":    "refused the client certificate",
	"basic":  "refused the user name or password",
	"oauth2": "refused the token from the OAuth2 issuer",
}
