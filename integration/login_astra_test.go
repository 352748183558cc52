package integration

import (
	"archive/zip"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"cqlflow/integration/servers"
)

// A local metadata service and SNI proxy stand in for Astra's, in front of a real node.
func TestAstraBundle(t *testing.T) {
	node := servers.SecureCassandra(t)
	j, pki := newLoginJob(t, onKafka, node), node.PKI
	var hostID string
	check(t, j.db.Query("SELECT host_id FROM system.local").Scan(&hostID))
	proxy := newTLSFront(t, pki.ServerTLS(tls.RequireAndVerifyClientCert), node)
	port := astraMetadata(t, pki, proxy, hostID)
	bundle := astraBundle(t, port, pki.CAFile, pki.Client)

	// The metadata service is the real one, but the proxy that it names has a stranger's certificate.
	impostor := newTLSFront(t, &tls.Config{Certificates: []tls.Certificate{pki.UntrustedClient.Certificate}}, node)
	misled := astraBundle(t, astraMetadata(t, pki, impostor, hostID), pki.CAFile, pki.Client)

	const key = "cloud.secureConnectBundle"
	j = j.with(t, keys{
		key: saveFile(t, "secure-connect.zip", bundle), "contactPoints": nil, "port": nil,
		"ssl.provider": nil, "ssl.truststore.path": nil, "ssl.keystore.path": nil,
	})
	tryLogins(t, j, []loginCase{
		{name: "file"},
		{"base64", keys{key: inBase64(bundle)}, nil},
		{"wrong password", keys{"auth.password": canary}, []string{"refused the user name or password"}},
		{"wrong CA", keys{key: inBase64(astraBundle(t, port, pki.UntrustedCAFile, pki.Client))}, []string{key, "not signed by a trusted CA"}},
		{"untrusted client", keys{key: inBase64(astraBundle(t, port, pki.CAFile, pki.UntrustedClient))}, []string{key, "refused the client certificate"}},
		{"untrusted proxy", keys{key: inBase64(misled)}, []string{key, "certificate"}},
	})

	// Each of the two sinks that wrote had a control connection and at least one other.
	if names := proxy.serverNames(); len(names) < 4 || !slices.Equal(slices.Compact(names), []string{hostID}) {
		t.Errorf("the proxy was asked for %q, want only the host id %s", proxy.serverNames(), hostID)
	}
	if len(impostor.serverNames()) > 0 {
		t.Error("the sink shook hands with a proxy that it should not trust")
	}
}

// astraMetadata starts a metadata service on localhost.
func astraMetadata(t *testing.T, pki *servers.PKI, proxy *tlsFront, hostID string) (port string) {
	answer := fmt.Sprintf(`{"version": 1, "region": "local", "contact_info": {"type": "sni_proxy", "local_dc": %q,
		"contact_points": [%q], "sni_proxy_address": "localhost:%s"}}`, servers.Datacenter, hostID, portOf(t, proxy.address))
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metadata", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
	service := httptest.NewUnstartedServer(routes)
	service.TLS, service.Config.ErrorLog = pki.ServerTLS(tls.RequireAndVerifyClientCert), log.New(io.Discard, "", 0)
	service.StartTLS()
	t.Cleanup(service.Close)
	return portOf(t, service.Listener.Addr().String())
}

func astraBundle(t *testing.T, port, caFile string, client servers.Identity) []byte {
	var bundle bytes.Buffer
	archive := zip.NewWriter(&bundle)
	for name, content := range map[string][]byte{
		"config.json": []byte(`{"host": "localhost", "port": ` + port + `, "keyspace": "shop", "keyStorePassword": "` + canary + `"}`),
		"ca.crt":      fileContent(t, caFile),
		"cert":        fileContent(t, client.CertFile),
		"key":         fileContent(t, client.KeyFile),
	} {
		file, err := archive.Create(name)
		check(t, err)
		_, err = file.Write(content)
		check(t, err)
	}
	check(t, archive.Close())
	return bundle.Bytes()
}
