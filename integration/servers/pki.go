package servers

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"time"
)

// A PKI is a throw-away certificate authority with a server and a client, and a second authority that nothing trusts.
type PKI struct {
	// CAFile and UntrustedCAFile are certificates in PEM.
	CAFile, UntrustedCAFile string
	// Server is valid for localhost, its subdomains and 127.0.0.1 to 127.0.0.9.
	Server Identity
	// Client has the common name "client".
	Client Identity
	// UntrustedClient is signed by the untrusted authority.
	UntrustedClient Identity

	roots     *x509.CertPool
	sandbox   *sandbox
	keyStores func() (*KeyStores, error)
}

// An Identity is a certificate and its unencrypted PKCS #8 RSA key, parsed and in PEM files.
type Identity struct {
	Certificate                       tls.Certificate
	CertFile, KeyFile, KeyAndCertFile string
}

// NewPKI makes the certificates in a temporary directory. The caller closes it.
func NewPKI() (*PKI, error) {
	box, err := newSandbox("pki")
	if err != nil {
		return nil, err
	}
	p := &PKI{sandbox: box, roots: x509.NewCertPool()}
	p.keyStores = sync.OnceValues(p.makeKeyStores)
	if err := p.issueAll(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close removes the files.
func (p *PKI) Close() error { return p.sandbox.close() }

// ClientTLS trusts the authority and presents Client.
func (p *PKI) ClientTLS() *tls.Config {
	return &tls.Config{RootCAs: p.roots, Certificates: []tls.Certificate{p.Client.Certificate}}
}

// ServerTLS presents Server, and checks a client's certificate against the authority as auth says.
func (p *PKI) ServerTLS(auth tls.ClientAuthType) *tls.Config {
	return &tls.Config{ClientCAs: p.roots, ClientAuth: auth, Certificates: []tls.Certificate{p.Server.Certificate}}
}

func (p *PKI) issueAll() error {
	var ca, untrustedCA Identity
	for _, request := range []struct {
		name            string
		template        x509.Certificate
		subject, issuer *Identity
	}{
		{"ca", authorityTemplate(), &ca, nil},
		{"untrusted-ca", authorityTemplate(), &untrustedCA, nil},
		{"server", serverTemplate(), &p.Server, &ca},
		{"client", leafTemplate(x509.ExtKeyUsageClientAuth), &p.Client, &ca},
		{"untrusted-client", leafTemplate(x509.ExtKeyUsageClientAuth), &p.UntrustedClient, &untrustedCA},
	} {
		certificate, err := issue(request.name, &request.template, request.issuer)
		if err != nil {
			return err
		}
		if *request.subject, err = saveIdentity(p.sandbox.dir, request.name, certificate); err != nil {
			return err
		}
	}
	p.CAFile, p.UntrustedCAFile = ca.CertFile, untrustedCA.CertFile
	p.roots.AddCert(ca.Certificate.Leaf)
	return nil
}

func authorityTemplate() x509.Certificate {
	return x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign}
}

func leafTemplate(usages ...x509.ExtKeyUsage) x509.Certificate {
	return x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, ExtKeyUsage: usages}
}

func serverTemplate() x509.Certificate {
	// Kafka checks its configuration by shaking hands with itself, so the server is a client too.
	template := leafTemplate(x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	template.DNSNames = []string{"localhost", "*.localhost"}
	for n := range byte(9) {
		template.IPAddresses = append(template.IPAddresses, net.IPv4(127, 0, 0, n+1))
	}
	return template
}

// issue signs a certificate for a new key. With no issuer it signs itself.
func issue(name string, template *x509.Certificate, issuer *Identity) (tls.Certificate, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	template.BasicConstraintsValid = true
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer = issuer.Certificate.Leaf, issuer.Certificate.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func saveIdentity(dir, name string, certificate tls.Certificate) (Identity, error) {
	der, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return Identity{}, err
	}
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw}))
	base := filepath.Join(dir, name)
	identity := Identity{Certificate: certificate, CertFile: base + ".pem", KeyFile: base + ".key", KeyAndCertFile: base + ".both.pem"}
	return identity, writeFiles(dir, map[string]string{name + ".pem": cert, name + ".key": key, name + ".both.pem": key + cert})
}
