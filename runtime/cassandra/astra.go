package cassandra

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/gocql/gocql"

	"cqlflow/runtime/config"
)

const maxMetadataBytes = 1 << 20

// An astraProxy stands in front of every node of an Astra database. A client picks its node by giving
// that node's host id as the TLS server name.
type astraProxy struct {
	Address       string   `json:"sni_proxy_address"`
	LocalDC       string   `json:"local_dc"`
	ContactPoints []string `json:"contact_points"` // host ids

	dialer *nodeDialer
	turn   atomic.Uint32
}

// findAstraProxy asks the bundle's metadata service where the proxy is.
func findAstraProxy(ctx context.Context, settings *config.Cassandra) (*astraProxy, error) {
	astra := settings.Astra
	var metadata struct {
		Proxy *astraProxy `json:"contact_info"`
	}
	if err := getMetadata(ctx, settings, &metadata); err != nil {
		return nil, explainConnect(ctx, settings, fmt.Errorf("asking the bundle's metadata service: %w", err))
	}
	proxy := metadata.Proxy
	if proxy == nil || proxy.Address == "" || len(proxy.ContactPoints) == 0 {
		return nil, fmt.Errorf("the bundle's metadata service at %s names no proxy and nodes", astra.MetadataAddress)
	}

	// The server name is taken, so the certificate is checked here, against the bundle's host.
	bundleHost, _, err := net.SplitHostPort(astra.MetadataAddress)
	if err != nil {
		return nil, err
	}
	proxy.dialer = newNodeDialer(settings)
	proxy.dialer.tls = astra.TLS.Clone()
	proxy.dialer.tls.InsecureSkipVerify = true
	proxy.dialer.tls.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: astra.TLS.RootCAs, DNSName: bundleHost, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return proxy, nil
}

func getMetadata(ctx context.Context, settings *config.Cassandra, into any) error {
	client := http.Client{
		Timeout:   settings.ConnectTimeout + settings.RequestTimeout,
		Transport: &http.Transport{TLSClientConfig: settings.Astra.TLS.Clone(), DisableKeepAlives: true},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+settings.Astra.MetadataAddress+"/metadata", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, maxMetadataBytes)).Decode(into)
}

// DialHost connects through the proxy. The driver knows no host id for its first connection.
func (p *astraProxy) DialHost(ctx context.Context, host *gocql.HostInfo) (*gocql.DialedHost, error) {
	id := host.HostID()
	if id == "" {
		id = p.ContactPoints[int(p.turn.Add(1))%len(p.ContactPoints)]
	}
	return p.dialer.dial(ctx, p.Address, id)
}
