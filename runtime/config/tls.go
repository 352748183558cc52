package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cqlflow/runtime/config/keystore"
)

// tlsKeys names the keys that describe one TLS client. Those that it does not have are empty.
type tlsKeys struct {
	trust, trustPassword string
	store, storePassword string
	chain, key           string
	keyPassword          string
	suites, protocols    string
	checkName            bool
}

func (l *loader) tls(k tlsKeys) *tls.Config {
	c := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: l.roots(k), Certificates: l.identity(k)}
	if !k.checkName {
		skipNameCheck(c)
	}
	if l.given(k.protocols) {
		l.limitProtocols(c, k.protocols)
	}
	if l.given(k.suites) {
		l.limitSuites(c, k.suites)
	}
	return c
}

func (l *loader) roots(k tlsKeys) *x509.CertPool {
	if !l.given(k.trust) {
		l.excuse("no trust store is set", k.trustPassword)
		return nil
	}
	data, password := l.material(k.trust), l.text(k.trustPassword)
	if data == nil || l.invalid(k.trustPassword) {
		return nil
	}
	roots, err := keystore.Roots(data, password)
	if err != nil {
		l.failStore(err, k.trust, k.trustPassword, "")
	}
	return roots
}

func (l *loader) identity(k tlsKeys) []tls.Certificate {
	files := l.identityFiles(k)
	if files == nil {
		return nil
	}
	storePassword, keyPassword := l.text(k.storePassword), ""
	if l.given(k.keyPassword) {
		keyPassword = l.text(k.keyPassword)
	}
	var contents [][]byte
	for _, name := range files {
		contents = append(contents, l.material(name))
	}
	if slices.ContainsFunc(contents, func(c []byte) bool { return c == nil }) || l.invalid(k.storePassword) || l.invalid(k.keyPassword) {
		return nil
	}
	identity, err := keystore.Identity(storePassword, keyPassword, contents...)
	if err != nil {
		l.failStore(err, files[len(files)-1], k.storePassword, k.keyPassword)
		return nil
	}
	return []tls.Certificate{identity}
}

// identityFiles returns the keys of the files that hold the client's identity, if it has one.
func (l *loader) identityFiles(k tlsKeys) []string {
	store, chain, key := l.given(k.store), l.given(k.chain), l.given(k.key)
	switch {
	case !store && !chain && !key:
		l.excuse("no key store or private key is set", k.storePassword, k.keyPassword)
		return nil
	case store && !chain && !key:
		return []string{k.store}
	case store:
		l.fail(k.store, "gives a client identity, and so do %s and %s; keep one", k.chain, k.key)
	case !key:
		l.fail(k.chain, "needs %s too", k.key)
	case !chain:
		l.fail(k.key, "needs %s too", k.chain)
	default:
		return []string{k.chain, k.key}
	}
	l.excuse("", k.chain, k.key, k.storePassword, k.keyPassword)
	return nil
}

// failStore blames a password's key for a wrong password, and the file's for anything else.
func (l *loader) failStore(err error, file, storePassword, keyPassword string) {
	password := storePassword
	switch {
	case errors.Is(err, keystore.ErrKeyPassword):
		if l.given(keyPassword) || !l.given(storePassword) {
			password = cmp.Or(keyPassword, storePassword)
		}
	case !errors.Is(err, keystore.ErrStorePassword):
		l.fail(file, "cannot use %s: %v", l.describeMaterial(file), err)
		return
	}
	if l.given(password) {
		l.fail(password, "cannot open %s: %v", file, err)
	} else {
		l.fail(file, "%v; set %s", err, password)
	}
}

// skipNameCheck keeps the check of the chain, which InsecureSkipVerify alone would drop too.
func skipNameCheck(c *tls.Config) {
	roots := c.RootCAs
	c.InsecureSkipVerify = true
	c.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("tls: the server sent no certificate")
		}
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

func (l *loader) limitProtocols(c *tls.Config, name string) {
	var versions []uint16
	for _, protocol := range l.list(name) {
		switch strings.ToLower(protocol) {
		case "tlsv1.2":
			versions = append(versions, tls.VersionTLS12)
		case "tlsv1.3":
			versions = append(versions, tls.VersionTLS13)
		default:
			l.warn(name, "%s is never used: only TLSv1.2 and TLSv1.3 are", quote(protocol))
		}
	}
	if versions != nil {
		c.MinVersion, c.MaxVersion = slices.Min(versions), slices.Max(versions)
	} else if !l.invalid(name) {
		l.fail(name, "must allow TLSv1.2 or TLSv1.3")
	}
}

// A CipherSuiteError ends a handshake in which the server chose a suite that the settings leave out.
type CipherSuiteError struct{ suite, key string }

func (e *CipherSuiteError) Error() string {
	return fmt.Sprintf("tls: the server chose %s, which %s does not list; add it, since every TLS 1.3 suite is offered", e.suite, e.key)
}

func (l *loader) limitSuites(c *tls.Config, name string) {
	known := append(tls.CipherSuites(), tls.InsecureCipherSuites()...)
	var versions []uint16
	for _, wanted := range l.list(name) {
		i := slices.IndexFunc(known, func(s *tls.CipherSuite) bool { return strings.EqualFold(s.Name, wanted) })
		if i < 0 {
			l.warn(name, "%s is not a cipher suite that this program has", quote(wanted))
			continue
		}
		if v := slices.Max(known[i].SupportedVersions); v >= c.MinVersion && v <= cmp.Or(c.MaxVersion, tls.VersionTLS13) {
			versions, c.CipherSuites = append(versions, v), append(c.CipherSuites, known[i].ID)
		}
	}
	if versions == nil {
		if !l.invalid(name) {
			l.fail(name, "leaves no cipher suite to use; TLS_AES_256_GCM_SHA384 (TLSv1.3) and TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 (TLSv1.2) are two that exist")
		}
		return
	}
	c.MinVersion, c.MaxVersion = slices.Min(versions), slices.Max(versions)
	// crypto/tls offers every TLS 1.3 suite regardless, so the server's choice is checked afterwards.
	allowed, verify := c.CipherSuites, c.VerifyConnection
	c.VerifyConnection = func(state tls.ConnectionState) error {
		if !slices.Contains(allowed, state.CipherSuite) {
			return &CipherSuiteError{tls.CipherSuiteName(state.CipherSuite), name}
		}
		if verify == nil {
			return nil
		}
		return verify(state)
	}
}
