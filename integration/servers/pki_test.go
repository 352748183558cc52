package servers

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"testing"

	"software.sslmate.com/src/go-pkcs12"
)

func TestPKIFilesChainToTheirOwnAuthority(t *testing.T) {
	pki := newTestPKI(t)
	for _, c := range []struct {
		identity Identity
		caFile   string
		host     string
		trusted  bool
	}{
		{pki.Server, pki.CAFile, "127.0.0.3", true},
		{pki.Server, pki.CAFile, "localhost", true},
		{pki.Server, pki.UntrustedCAFile, "", false},
		{pki.Client, pki.CAFile, "", true},
		{pki.UntrustedClient, pki.CAFile, "", false},
		{pki.UntrustedClient, pki.UntrustedCAFile, "", true},
	} {
		pair, err := tls.LoadX509KeyPair(c.identity.CertFile, c.identity.KeyFile)
		check(t, err)
		ca, err := os.ReadFile(c.caFile)
		check(t, err)
		options := x509.VerifyOptions{Roots: x509.NewCertPool(), DNSName: c.host, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		options.Roots.AppendCertsFromPEM(ca)
		if _, err := pair.Leaf.Verify(options); (err == nil) != c.trusted {
			t.Errorf("%s under %s: %v", c.identity.CertFile, c.caFile, err)
		}
	}
}

func TestKeyStoresHoldTheClient(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the JDK's keytool")
	}
	pki := newTestPKI(t)
	stores, err := pki.KeyStores()
	check(t, err)
	data, err := os.ReadFile(stores.ClientPKCS12)
	check(t, err)
	_, certificate, err := pkcs12.Decode(data, stores.Password)
	check(t, err)
	if !certificate.Equal(pki.Client.Certificate.Leaf) {
		t.Errorf("the store holds %s", certificate.Subject)
	}
}

func newTestPKI(t *testing.T) *PKI {
	t.Helper()
	pki, err := NewPKI()
	check(t, err)
	t.Cleanup(func() { check(t, pki.Close()) })
	return pki
}
