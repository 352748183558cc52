package cassandra

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"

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
	conn, err := secure.DialContext(ctx, "tcp", address)
	return &gocql.DialedHost{Conn: conn, DisableCoalesce: true}, err
}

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
