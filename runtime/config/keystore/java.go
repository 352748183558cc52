package keystore

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

func readJKS(data []byte, p passwords) (contents, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	if err := store.Load(bytes.NewReader(data), jksPassword(p.store)); err != nil {
		if !strings.Contains(err.Error(), "invalid digest") {
			return contents{}, fmt.Errorf("the JKS store is damaged: %w", err)
		}
		// The password only seals the store, and Java skips the seal when given none.
		if p.store != "" {
			return contents{}, ErrStorePassword
		}
	}
	var c contents
	for _, alias := range store.Aliases() {
		certificates, _ := store.GetPrivateKeyEntryCertificateChain(alias) // fails for the other kind of entry
		if trusted, err := store.GetTrustedCertificateEntry(alias); err == nil {
			certificates = append(certificates, trusted.Certificate)
		}
		for _, der := range certificates {
			certificate, err := x509.ParseCertificate(der.Content)
			if err != nil {
				return contents{}, fmt.Errorf("certificate %q: %w", alias, err)
			}
			c.certificates = append(c.certificates, certificate)
		}
		if !p.wantKey || !store.IsPrivateKeyEntry(alias) {
			continue
		}
		if c.key != nil {
			return contents{}, errors.New("it holds several private keys; copy the client's to a store of its own with keytool -importkeystore -srcalias")
		}
		entry, err := store.GetPrivateKeyEntry(alias, jksPassword(p.key))
		if err != nil {
			return contents{}, ErrKeyPassword
		}
		if c.key, err = parseKey(entry.PrivateKey); err != nil {
			return contents{}, err
		}
	}
	return c, nil
}

// jksPassword gives the library one byte for each character, which it widens to Java's two.
func jksPassword(password string) []byte {
	if narrow, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password)); err == nil {
		return narrow
	}
	return []byte(password)
}

func readPKCS12(data []byte, p passwords) (contents, error) {
	certificates, err := pkcs12.DecodeTrustStore(data, p.store)
	if err == nil {
		return contents{certificates: certificates}, nil
	}
	key, leaf, others, err := pkcs12.DecodeChain(data, p.store)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return contents{}, ErrStorePassword
	case err != nil:
		return contents{}, fmt.Errorf("it is not a PKCS12 store of one private key, or of certificates imported by keytool: %w", err)
	}
	return contents{certificates: append(others, leaf), key: key}, nil
}
