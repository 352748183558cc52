package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

func TestCassandraLogin(t *testing.T) {
	node := servers.SecureCassandra(t)
	pki := node.PKI
	stores, err := pki.KeyStores()
	check(t, err)
	inStores := func(trust, identity string) keys {
		return keys{
			"ssl.truststore.path": trust, "ssl.truststore.password": stores.Password,
			"ssl.keystore.path": identity, "ssl.keystore.password": stores.Password,
		}
	}
	inPEM := func(trust, chain, key string) keys {
		return keys{
			"ssl.provider": "OpenSSL", "ssl.truststore.path": trust,
			"ssl.keystore.path": nil, "ssl.openssl.keyCertChain": chain, "ssl.openssl.privateKey": key,
		}
	}
	encoded := func(path string) string { return inBase64(fileContent(t, path)) }
	jks, pkcs12 := inStores(stores.TrustJKS, stores.ClientJKS), inStores(stores.TrustPKCS12, stores.ClientPKCS12)
	tls12 := keys{"ssl.cipherSuites": "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"}
	noCertificate, untrusted := keys{"ssl.keystore.path": nil}, keys{"ssl.keystore.path": pki.UntrustedClient.KeyAndCertFile}
	asksForCertificate := []string{"ssl.keystore.path", "asks for a client certificate"}
	refusesCertificate := []string{"ssl.keystore.path", "refused the client certificate"}

	tryLogins(t, newLoginJob(t, onKafka, node), []loginCase{
		{"PEM", inPEM(pki.CAFile, pki.Client.CertFile, pki.Client.KeyFile), nil},
		{"PEM in base64", inPEM(encoded(pki.CAFile), encoded(pki.Client.CertFile), encoded(pki.Client.KeyFile)), nil},
		{"JKS", jks, nil},
		{"PKCS12", pkcs12, nil},
		{"stores in base64", inStores(encoded(stores.TrustJKS), encoded(stores.ClientPKCS12)), nil},
		{"TLS 1.2 by host name", tls12.and(keys{"contactPoints": "localhost"}), nil},

		{"wrong password", keys{"auth.password": canary}, []string{"auth.password", "refused the user name or password"}},
		{"unknown user", keys{"auth.username": "nobody"}, []string{"refused the user name or password", "nobody"}},
		{"no password", keys{"auth.password": nil}, []string{"auth.password"}},
		{"no login", keys{"auth.username": nil, "auth.password": nil}, []string{"asks for a login", "auth.username"}},
		{"Kerberos", keys{"auth.provider": "GSSAPI"}, []string{"auth.provider", "Kerberos"}},
		{"Kerberos key table", keys{"auth.gssapi.keyTab": "sink.keytab"}, []string{"auth.gssapi.keyTab", "Kerberos"}},

		{"wrong JKS password", jks.and(keys{"ssl.keystore.password": canary}), []string{"ssl.keystore.password"}},
		{"wrong PKCS12 password", pkcs12.and(keys{"ssl.truststore.password": canary}), []string{"ssl.truststore.password"}},
		{"wrong CA", keys{"ssl.truststore.path": pki.UntrustedCAFile}, []string{"ssl.truststore.path", "not signed by a trusted CA"}},
		{"wrong CA without the name check", keys{"ssl.truststore.path": pki.UntrustedCAFile, "ssl.hostnameValidation": false}, []string{"not signed by a trusted CA"}},
		{"no CA", keys{"ssl.truststore.path": nil}, []string{"ssl.truststore.path", "not signed by a trusted CA"}},
		{"no client certificate", noCertificate, asksForCertificate},
		{"no client certificate in TLS 1.2", noCertificate.and(tls12), asksForCertificate},
		{"untrusted client certificate", untrusted, refusesCertificate},
		{"untrusted client certificate in TLS 1.2", untrusted.and(tls12), refusesCertificate},
		{"no common cipher suite", keys{"ssl.cipherSuites": "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"}, []string{"ssl.cipherSuites"}},
		{"unlisted cipher suite in TLS 1.3", keys{"ssl.cipherSuites": "TLS_CHACHA20_POLY1305_SHA256"}, []string{"ssl.cipherSuites"}},
		{"plain text", keys{"ssl.provider": nil, "ssl.truststore.path": nil, "ssl.keystore.path": nil}, []string{"ssl.provider", "expects TLS"}},
	})
}

func TestCassandraWithoutTLS(t *testing.T) {
	j := newLoginJob(t, onKafka, servers.SharedCassandra(t))
	wantAll(t, j.set("ssl.provider", "JDK").wantRefusal(), "ssl.provider", "does not speak TLS")
}

// A load balancer in front of a node that is down closes connections at once, as a node does that refuses them.
func TestClosedConnectionsAreAnOutage(t *testing.T) {
	node := servers.SecureCassandra(t)
	j, proxy := newLoginJob(t, onKafka, node), servers.NewProxy(t, node.Address)
	j.contact(proxy.Address)
	proxy.Refuse()
	plain := keys{"ssl.provider": nil, "ssl.truststore.path": nil, "ssl.keystore.path": nil}
	for _, changes := range []keys{nil, plain} {
		sink := j.with(t, changes).run()
		awaitOutput(t, sink, "waiting to try again")
		sink.stop()
	}
}

func TestCassandraHostName(t *testing.T) {
	node := servers.SecureCassandra(t)
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"other.invalid"}, NotAfter: time.Now().Add(time.Hour)}
	misnamed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	front := newTLSFront(t, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{misnamed}, PrivateKey: private}}}, node)

	j := newLoginJob(t, onKafka, node)
	j.contact(front.address)
	j.set("ssl.truststore.path", inBase64(append(fileContent(t, node.PKI.CAFile), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: misnamed})...)))
	tryLogins(t, j, []loginCase{
		{"checked", nil, []string{"ssl.hostnameValidation", "another host name"}},
		{"not checked", keys{"ssl.hostnameValidation": false}, nil},
	})
}

// asNewRole makes the job log in as a role of its own, with no permissions and the canary in its password.
func (j *job) asNewRole() {
	const password = canary + "-right"
	j.exec("CREATE ROLE $ks WITH LOGIN = true AND PASSWORD = '" + password + "'")
	j.set("auth.username", j.name).set("auth.password", password)
}

func TestSinkWaitsForPermission(t *testing.T) {
	j := newLoginJob(t, onKafka, servers.SecureCassandra(t))
	j.asNewRole()
	deadLetters := j.withDeadLetters()
	j.send(j.topics[0], msg("a", "1"), msg("b", "2"))
	sink := j.set("ignoreErrors", "All").run()
	awaitOutput(t, sink, "no MODIFY permission on <table "+j.name+".t>")
	if left := j.unacknowledged(); left != 2 {
		t.Errorf("%d records are unacknowledged, want both", left)
	}

	j.exec("GRANT MODIFY ON $ks.t TO $ks")
	j.awaitAcknowledged(sink)
	if log := sink.output(); !strings.Contains(log, "waiting") {
		t.Errorf("the log does not say that the sink waited")
	}
	sink.stop()
	j.wantRows(t, "* FROM $ks.t", `{"id": "a", "n": 1}`, `{"id": "b", "n": 2}`)
	if letters := j.readAll(t, deadLetters); len(letters) != 0 {
		t.Errorf("%d dead letters", len(letters))
	}
}
