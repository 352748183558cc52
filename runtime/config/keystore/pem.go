package keystore

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"
)

// pemBlock is looser than encoding/pem, because PEM inside a properties file or a folded YAML
// scalar has lost its line breaks, and because a damaged block must not be skipped.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

func readPEM(data []byte, p passwords) (contents, error) {
	blocks := pemBlock.FindAllStringSubmatch(string(data), -1)
	if len(blocks) != strings.Count(string(data), "-----BEGIN ") {
		return contents{}, errors.New("a PEM block is cut short: it has no END line")
	}
	var c contents
	for _, block := range blocks {
		label, body := block[1], block[2]
		isKey := strings.HasSuffix(label, "PRIVATE KEY")
		if label != "CERTIFICATE" && (!isKey || !p.wantKey) {
			continue
		}
		if strings.Contains(body, "DEK-Info:") {
			return contents{}, errors.New("the key has OpenSSL's legacy encryption; convert it with openssl pkcs8 -topk8")
		}
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(strings.ReplaceAll(body, `\n`, " ")), ""))
		switch {
		case err != nil:
			err = fmt.Errorf("a PEM block is damaged: %w", err)
		case label == "ENCRYPTED PRIVATE KEY":
			c.key, err = decryptKey(der, p.key)
		case isKey:
			c.key, err = parseKey(der)
		default:
			var certificate *x509.Certificate
			certificate, err = x509.ParseCertificate(der)
			c.certificates = append(c.certificates, certificate)
		}
		if err != nil {
			return contents{}, err
		}
	}
	return c, nil
}

func decryptKey(der []byte, password string) (key crypto.PrivateKey, err error) {
	defer func() {
		if recover() != nil { // the library hands a bad IV or a ragged ciphertext to crypto/cipher
			err = errors.New("the encrypted private key is damaged")
		}
	}()
	key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	switch {
	case err == nil:
		return key, nil
	case password == "" || strings.Contains(err.Error(), "incorrect password"):
		return nil, ErrKeyPassword
	}
	return nil, fmt.Errorf("%w; encrypt the key again with openssl pkcs8 -topk8 -v2 aes-256-cbc", err)
}

func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("the private key is damaged, or is not RSA, EC or Ed25519")
}
