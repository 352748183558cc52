package cassandra

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/gocql/gocql"

	"cqlflow/runtime/config"
)

// A nodeDialer connects straight to a node.
type nodeDialer struct {
	net.Dialer
	tls           *tls.Config
	contactPoints []string
}

func newNodeDialer(settings *config.Cassandra) *nodeDialer {
	return &nodeDialer{
		Dialer: net.Dialer{Timeout: settings.ConnectTimeout, KeepAlive: settings.KeepAlive},
		tls:    settings.TLS, contactPoints: settings.ContactPoints,
	}
}

// DialHost checks a certificate against the node's address, then against its names. The cluster
// announces its nodes by address, while certificates are often issued by name.
func (d *nodeDialer) DialHost(ctx context.Context, host *gocql.HostInfo) (*gocql.DialedHost, error) {
	address, ip := host.ConnectAddressAndPort(), host.ConnectAddress()
	dialed, err := d.dial(ctx, address, ip.String())
	mismatch, ok := errors.AsType[x509.HostnameError](err)
	if !ok {
		return dialed, err
	}
	for _, name := range d.namesOf(ctx, ip) {
		if mismatch.Certificate.VerifyHostname(name) == nil {
			return d.dial(ctx, address, name)
		}
	}
	return nil, err
}

func (d *nodeDialer) dial(ctx context.Context, address, serverName string) (*gocql.DialedHost, error) {
	if d.tls == nil {
		conn, err := d.DialContext(ctx, "tcp", address)
		return &gocql.DialedHost{Conn: conn}, err
	}
	secure := tls.Dialer{NetDialer: &d.Dialer, Config: d.tls.Clone()}
	secure.Config.ServerName = serverName
	asked := false
	secure.Config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		for i := range d.tls.Certificates {
			if certificate := &d.tls.Certificates[i]; request.SupportsCertificate(certificate) == nil {
				return certificate, nil
			}
		}
		return new(tls.Certificate), nil
	}
	conn, err := secure.DialContext(ctx, "tcp", address)
	if err != nil && asked {
		err = askedForCertificate{err}
	}
	return &gocql.DialedHost{Conn: conn, DisableCoalesce: true}, err
}

// askedForCertificate is a handshake that failed after the server asked for the client's certificate.
// In TLS 1.2 the server's alert does not say that this was the trouble.
type askedForCertificate struct{ error }

func (a askedForCertificate) Unwrap() error { return a.error }

// demandsTLS reports whether a contact point answers TLS and hangs up on plain text. Hanging up alone
// proves nothing: a load balancer does that while its node is down.
func (d *nodeDialer) demandsTLS(ctx context.Context) bool {
	return slices.ContainsFunc(d.contactPoints, func(address string) bool {
		return d.answersTLS(ctx, address) && d.hangsUpOnPlainText(ctx, address)
	})
}

func (d *nodeDialer) answersTLS(ctx context.Context, address string) bool {
	conn, err := (&tls.Dialer{NetDialer: &d.Dialer}).DialContext(ctx, "tcp", address)
	if err != nil {
		return is[*tls.CertificateVerificationError](err) || isAlert(err)
	}
	_ = conn.Close()
	return true
}

func (d *nodeDialer) hangsUpOnPlainText(ctx context.Context, address string) bool {
	const optionsRequest = "\x04\x00\x00\x00\x05\x00\x00\x00\x00"
	conn, err := d.DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err = io.WriteString(conn, optionsRequest); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return isHangUp(err)
}

func isHangUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) }

// namesOf returns the contact points and reverse DNS names that resolve to ip.
func (d *nodeDialer) namesOf(ctx context.Context, ip net.IP) []string {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	var names []string
	for _, point := range d.contactPoints {
		if host, _, err := net.SplitHostPort(point); err == nil {
			names = append(names, host)
		}
	}
	reverse, _ := net.DefaultResolver.LookupAddr(ctx, ip.String()) // many addresses have no name
	for _, name := range reverse {
		names = append(names, strings.TrimSuffix(name, "."))
	}
	return slices.DeleteFunc(names, func(name string) bool {
		ips, err := net.DefaultResolver.LookupIP(ctx, "ip", name)
		return err != nil || !slices.ContainsFunc(ips, ip.Equal)
	})
}
