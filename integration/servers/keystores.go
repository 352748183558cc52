package servers

import (
	"os"
	"os/exec"
	"path/filepath"

	"software.sslmate.com/src/go-pkcs12"
)

// KeyStores are a PKI's files as Java users have them, written by the JDK's keytool.
type KeyStores struct {
	// ClientJKS and ClientPKCS12 hold the client's key and certificate.
	ClientJKS, ClientPKCS12 string
	// TrustJKS and TrustPKCS12 hold the authority's certificate.
	TrustJKS, TrustPKCS12 string
	// Password opens every store and key.
	Password string
}

// KeyStores makes the stores on first use, which takes a few seconds.
func (p *PKI) KeyStores() (*KeyStores, error) { return p.keyStores() }

func (p *PKI) makeKeyStores() (*KeyStores, error) {
	path := func(name string) string { return filepath.Join(p.sandbox.dir, name) }
	stores := &KeyStores{
		ClientJKS: path("client.jks"), ClientPKCS12: path("client.p12"),
		TrustJKS: path("trust.jks"), TrustPKCS12: path("trust.p12"),
		Password: "canary-store-52c8e0",
	}
	// keytool cannot read a key from PEM, only from another store.
	source, err := pkcs12.Modern.Encode(p.Client.Certificate.PrivateKey, p.Client.Certificate.Leaf, nil, stores.Password)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(path("source.p12"), source, 0o600); err != nil {
		return nil, err
	}

	importKey := func(store, format string) []string {
		return []string{"-importkeystore", "-srckeystore", path("source.p12"), "-srcstorepass:env", "STORE_PASSWORD",
			"-destkeystore", store, "-deststoretype", format, "-deststorepass:env", "STORE_PASSWORD"}
	}
	importCA := func(store, format string) []string {
		return []string{"-importcert", "-file", p.CAFile, "-alias", "ca",
			"-keystore", store, "-storetype", format, "-storepass:env", "STORE_PASSWORD"}
	}
	for _, args := range [][]string{
		importKey(stores.ClientJKS, "JKS"), importKey(stores.ClientPKCS12, "PKCS12"),
		importCA(stores.TrustJKS, "JKS"), importCA(stores.TrustPKCS12, "PKCS12"),
	} {
		cmd := exec.Command("keytool", append(args, "-noprompt", "-J"+c1Only)...)
		cmd.Env = append(os.Environ(), "STORE_PASSWORD="+stores.Password)
		if _, err := Run(cmd); err != nil {
			return nil, err
		}
	}
	return stores, nil
}
