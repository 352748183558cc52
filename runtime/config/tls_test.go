package config

import (
	"archive/zip"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority() identity { return identity{}.issue("authority") }

func (id identity) issue(name string) identity {
	issuer := id
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer.key == nil, BasicConstraintsValid: true,
	}
	if template.IsCA {
		issuer = identity{template, key}
	}
	return identity{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)))), key}
}

func (id identity) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.certificate.Raw})
}

func keyPEM(id identity) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(id.key))})
}

func inline(data []byte) string { return "base64:" + base64.StdEncoding.EncodeToString(data) }

// handshake connects as "node" to a server that demands a client certificate from clientCA.
func handshake(t *testing.T, client *tls.Config, server, clientCA identity) error {
	t.Helper()
	pool := x509.NewCertPool()
	pool.AddCert(clientCA.certificate)
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{server.certificate.Raw}, PrivateKey: server.key}},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: pool,
	}))
	defer func() { check(t, listener.Close()) }()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write([]byte{1})
			_ = conn.Close()
		}
	}()
	client = client.Clone()
	client.ServerName = "node"
	conn, err := tls.Dial("tcp", listener.Addr().String(), client)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err
}

func TestMutualTLS(t *testing.T) {
	ca := newAuthority()
	client := ca.issue("client")
	caFile, certFile, keyFile := writeFile(t, "ca", ca.pem()), writeFile(t, "cert", client.pem()), writeFile(t, "key", keyPEM(client))
	store := inline(must(pkcs12.Modern.Encode(client.key, client.certificate, nil, "secret")))
	trust := inline(must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca.certificate}, "secret")))
	encrypted := pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(client.key, []byte("secret"), nil))})
	oneLine := func(data []byte) string { return strings.ReplaceAll(string(data), "\n", " ") }

	cassandra := func(c *Config) *tls.Config { return c.Cassandra.TLS }
	pulsar := func(c *Config) *tls.Config { return c.Pulsar.TLS }
	const pulsarTLS = "pulsar.serviceUrl: pulsar+ssl://p\npulsar.authPlugin: tls\n"
	for name, c := range map[string]struct {
		text, anyName string
		get           func(*Config) *tls.Config
	}{
		"PEM": {
			fmt.Sprintf("ssl: {provider: OpenSSL, truststore.path: %q, openssl: {keyCertChain: %q, privateKey: %q}}", caFile, certFile, keyFile),
			"ssl.hostnameValidation=false", cassandra,
		},
		"PKCS12 and a suite": {
			fmt.Sprintf("ssl: {provider: jdk, truststore: {path: %q, password: secret}, keystore: {path: %q, password: secret}, cipherSuites: TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384}", trust, store),
			"ssl.hostnameValidation=no", cassandra,
		},
		"driver keys": {
			fmt.Sprintf("%s: {class: DefaultSslEngineFactory, truststore-path: %q, keystore-path: %q, keystore-password: secret}", driverSSL, caFile, store),
			driverSSL + ".hostname-validation=false", cassandra,
		},
		"Kafka with inline PEM": {
			fmt.Sprintf("kafka: {security.protocol: SSL, ssl: {truststore.certificates: %q, keystore: {type: PEM, certificate.chain: %q, key: %q}, key.password: secret}}",
				oneLine(ca.pem()), client.pem(), oneLine(encrypted)) + withKafka,
			"kafka.ssl.endpoint.identification.algorithm=", func(c *Config) *tls.Config { return c.Kafka.Producer.TLS },
		},
		"registry": {
			fmt.Sprintf("schema.registry: {url: 'https://r', ssl: {truststore.location: %q, keystore: {location: %q, password: secret}}}", caFile, store) + withKafka,
			"schema.registry.ssl.endpoint.identification.algorithm=none", func(c *Config) *tls.Config { return c.Kafka.Key.Registry.TLS },
		},
		"Pulsar parameters": {
			fmt.Sprintf(pulsarTLS+"pulsar: {tlsTrustCertsFilePath: %q, authParams: %q}", caFile, "tlsCertFile:"+certFile+",tlsKeyFile:"+keyFile),
			"pulsar.tlsEnableHostnameVerification=false", pulsar,
		},
		"Pulsar stores": {
			fmt.Sprintf(pulsarTLS+"pulsar: {useKeyStoreTls: true, tlsTrustStorePath: %q, tlsTrustStorePassword: secret, tlsKeyStorePath: %q, tlsKeyStorePassword: secret}", trust, store),
			"pulsar.tlsEnableHostnameVerification=false", pulsar,
		},
	} {
		t.Run(name, func(t *testing.T) {
			strict, loose := c.get(clean(t, c.text+table, Options{})), c.get(clean(t, c.text+table, Options{Sets: []string{c.anyName}}))
			check(t, handshake(t, strict, ca.issue("node"), ca))
			check(t, handshake(t, loose, ca.issue("other"), ca))
			if handshake(t, strict, ca.issue("other"), ca) == nil {
				t.Error("accepted the wrong name")
			}
			if handshake(t, loose, newAuthority().issue("node"), ca) == nil {
				t.Error("accepted a stranger's certificate")
			}
		})
	}

	for text, want := range map[string]string{
		"truststore.path: " + trust + "\n  truststore.password: Canary7x": "4: ssl.truststore.password: …password is wrong",
		"keystore.path: " + store:     "3: ssl.keystore.path: …set ssl.keystore.password",
		"keystore.path: " + caFile:    "3: ssl.keystore.path: …private key",
		"truststore.path: " + keyFile: "3: ssl.truststore.path: …no certificate",
		"openssl.keyCertChain: " + caFile + "\n  openssl.privateKey: " + keyFile:                    "4: ssl.openssl.privateKey: …no certificate matches",
		"openssl.keyCertChain: " + certFile + "\n  openssl.privateKey: " + inline(encrypted):        "4: ssl.openssl.privateKey: …key's password",
		"truststore.path: " + inline(append(ca.pem(), ca.pem()[:100]...)):                           "3: ssl.truststore.path: …cut short",
		"keystore.path: " + store + "\n  openssl: {keyCertChain: a, privateKey: b}\n  keystore: {}": "3: ssl.keystore.path: …keep one",
	} {
		_, problems := Parse("f.yaml", []byte("ssl:\n  provider: JDK\n  "+text+table), Options{})
		wantProblems(t, problems, want)
	}
}

func TestProtocolLimits(t *testing.T) {
	for setting, want := range map[string][]uint16{
		"ssl.enabled.protocols: TLSv1.3":            {tls.VersionTLS13, tls.VersionTLS13},
		"ssl.enabled.protocols: [TLSv1.3, TLSv1.2]": {tls.VersionTLS12, tls.VersionTLS13},
		"ssl.protocol: TLSv1.2":                     {tls.VersionTLS12, tls.VersionTLS12},
	} {
		c := clean(t, "kafka: {security.protocol: SSL, "+setting+"}"+withKafka+table, Options{}).Kafka.Consumer.TLS
		equal(t, []uint16{c.MinVersion, c.MaxVersion}, want)
	}
}

func TestChainStartsWithTheLeaf(t *testing.T) {
	ca := newAuthority()
	client := ca.issue("client")
	c := clean(t, "ssl: {provider: JDK, keystore.path: '"+inline(slices.Concat(ca.pem(), keyPEM(client), client.pem()))+"'}"+table, Options{})
	equal(t, c.Cassandra.TLS.Certificates[0].Certificate, [][]byte{client.certificate.Raw, ca.certificate.Raw})
}

func TestInsecurePulsarWarns(t *testing.T) {
	text := "pulsar: {serviceUrl: 'pulsar+ssl://p', tlsAllowInsecureConnection: true, tlsEnableHostnameVerification: false}"
	c, problems := Parse("f.yaml", []byte(text+table), Options{})
	wantProblems(t, problems, "1: warning: pulsar.tlsAllowInsecureConnection: ")
	equal(t, c.Pulsar.TLS.InsecureSkipVerify && c.Pulsar.TLS.VerifyConnection == nil, true)
}

func TestUnlistedTLS13SuiteIsRefused(t *testing.T) {
	c := clean(t, "ssl: {provider: JDK, cipherSuites: TLS_AES_256_GCM_SHA384}"+table, Options{}).Cassandra.TLS
	equal(t, c.MinVersion, uint16(tls.VersionTLS13))
	check(t, c.VerifyConnection(tls.ConnectionState{CipherSuite: tls.TLS_AES_256_GCM_SHA384}))
	if c.VerifyConnection(tls.ConnectionState{CipherSuite: tls.TLS_AES_128_GCM_SHA256}) == nil {
		t.Error("accepted a suite that is not listed")
	}
}

func TestAstraBundle(t *testing.T) {
	ca := newAuthority()
	client := ca.issue("client")
	files := map[string][]byte{"config.json": []byte(`{"host":"db.example","port":29080}`), "ca.crt": ca.pem(), "cert": client.pem(), "key": keyPEM(client)}
	load := func() (*Config, Problems) {
		var bundle bytes.Buffer
		w := zip.NewWriter(&bundle)
		for name, data := range files {
			must(must(w.Create(name)).Write(data))
		}
		check(t, w.Close())
		return Parse("f.yaml", []byte("cloud.secureConnectBundle: "+inline(bundle.Bytes())+`
contactPoints: ''
port: 9042
ssl: {provider: None, hostnameValidation: true}
topic.t.ks.one: {mapping: id=key, consistencyLevel: ONE}
topic.t.ks.all: {mapping: id=key, consistencyLevel: ALL}`+table), Options{})
	}
	c, problems := load()
	wantProblems(t, problems, "5: warning: …LOCAL_QUORUM")
	targets := c.Sink.Topics["t"]
	equal(t, []string{c.Cassandra.Astra.MetadataAddress, targets[0].Consistency, targets[1].Consistency, targets[2].Consistency},
		[]string{"db.example:29080", "LOCAL_QUORUM", "ALL", "LOCAL_QUORUM"})
	check(t, handshake(t, c.Cassandra.Astra.TLS, ca.issue("node"), ca))

	delete(files, "key")
	_, problems = load()
	wantProblems(t, problems, "1: cloud.secureConnectBundle: …key: the bundle lacks", "5: warning")
}
