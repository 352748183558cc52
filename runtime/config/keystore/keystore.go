// Package keystore reads certificates and private keys from PEM, DER, JKS and PKCS12, telling
// them apart by content.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// Errors that tell the caller which setting is at fault.
var (
	ErrStorePassword = errors.New("the store's password is wrong or missing")
	ErrKeyPassword   = errors.New("the private key's password is wrong or missing")
)

// contents is what a file holds.
type contents struct {
	certificates []*x509.Certificate
	key          crypto.PrivateKey // nil if there is none, or it was not asked for
}

// passwords opens a file. Its private key is left alone unless wantKey is set.
type passwords struct {
	store, key string
	wantKey    bool
}

// Roots returns the certificates of a trust store.
func Roots(data []byte, password string) (*x509.CertPool, error) {
	c, err := read(data, passwords{store: password})
	if err != nil {
		return nil, err
	}
	if len(c.certificates) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	pool := x509.NewCertPool()
	for _, certificate := range c.certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// Identity returns the private key that the files hold between them, with its certificate chain.
// An empty keyPassword means the store's.
func Identity(storePassword, keyPassword string, files ...[]byte) (tls.Certificate, error) {
	if keyPassword == "" {
		keyPassword = storePassword
	}
	var all contents
	for _, data := range files {
		c, err := read(data, passwords{store: storePassword, key: keyPassword, wantKey: true})
		if err != nil {
			return tls.Certificate{}, err
		}
		all.certificates = append(all.certificates, c.certificates...)
		if c.key != nil {
			all.key = c.key
		}
	}
	signer, ok := all.key.(crypto.Signer)
	if !ok {
		return tls.Certificate{}, errors.New("it holds no RSA, EC or Ed25519 private key; a store of certificates alone is a trust store")
	}
	leaf := slices.IndexFunc(all.certificates, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	})
	if leaf < 0 {
		return tls.Certificate{}, errors.New("no certificate matches the private key")
	}
	return tls.Certificate{PrivateKey: all.key, Leaf: all.certificates[leaf], Certificate: chain(all.certificates[leaf], all.certificates)}, nil
}

// chain orders a leaf's issuers after it. A store may hold them in any order, beside strangers.
func chain(link *x509.Certificate, all []*x509.Certificate) [][]byte {
	links := [][]byte{link.Raw}
	for len(links) < len(all) && !bytes.Equal(link.RawIssuer, link.RawSubject) {
		issuer := slices.IndexFunc(all, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) })
		if issuer < 0 {
			break
		}
		link = all[issuer]
		links = append(links, link.Raw)
	}
	return links
}

func read(data []byte, p passwords) (contents, error) {
	switch {
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return readJKS(data, p)
	case bytes.HasPrefix(data, []byte{0xce, 0xce, 0xce, 0xce}):
		return contents{}, errors.New("JCEKS stores are not supported; convert it with keytool -importkeystore -deststoretype PKCS12")
	case bytes.Contains(data, []byte("-----BEGIN ")):
		return readPEM(data, p)
	case len(data) == 0 || data[0] != 0x30: // an ASN.1 sequence
		return contents{}, errors.New("it is not PEM, JKS or PKCS12")
	}
	if certificates, err := x509.ParseCertificates(data); err == nil {
		return contents{certificates: certificates}, nil
	}
	if key, err := parseKey(data); err == nil {
		return contents{key: key}, nil
	}
	return readPKCS12(data, p)
}
