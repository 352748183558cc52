package keystore

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"slices"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"cqlflow/internal/allocation"
)

// FuzzRead checks that an identity's key is its certificate's, and that no error shows the password.
func FuzzRead(f *testing.F) {
	const password = "Canary7x"
	must := func(data []byte, err error) []byte {
		if err != nil {
			f.Fatal(err)
		}
		return data
	}
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, keyDER := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)), must(x509.MarshalPKCS8PrivateKey(key))
	store, saved := jks.New(), new(bytes.Buffer)
	must(nil, store.SetPrivateKeyEntry("a", jks.PrivateKeyEntry{PrivateKey: keyDER, CertificateChain: []jks.Certificate{{Type: "X509", Content: der}}}, []byte(password)))
	must(nil, store.Store(saved, []byte(password)))
	for _, seed := range [][]byte{
		der, keyDER, saved.Bytes(), must(pkcs12.Modern2023.WithIterations(1).Encode(key, &x509.Certificate{Raw: der}, nil, password)),
		slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		allocation.AtMost(t, 16<<20+len(data)<<8, func() {
			_, _ = Roots(data, "")
			identity, err := Identity(password, "", data)
			switch {
			case err != nil && strings.Contains(err.Error(), password) && !bytes.Contains(data, []byte(password)):
				t.Fatal(err)
			case err == nil && !identity.Leaf.PublicKey.(interface{ Equal(crypto.PublicKey) bool }).Equal(identity.PrivateKey.(crypto.Signer).Public()):
				t.Fatal("the key is not the certificate's")
			}
		})
	})
}
