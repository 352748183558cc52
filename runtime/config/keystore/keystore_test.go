package keystore

import (
	"crypto/x509"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestStoresMadeByKeytool(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the JDK's keytool")
	}
	for _, c := range []struct{ format, algorithm, password, keyPassword string }{
		{"JKS", "RSA", "store-secret", "key-secret"},
		{"PKCS12", "EC", "store-secret", ""},
	} {
		t.Run(c.format, func(t *testing.T) {
			dir := t.TempDir()
			keytool := func(store, arguments string) []byte {
				cmd := exec.Command("keytool", append(strings.Fields(arguments), "-J-XX:TieredStopAtLevel=1", "-noprompt", "-keystore", store, "-storetype", c.format, "-storepass:env", "STORE")...)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "STORE="+c.password, "KEY="+c.keyPassword)
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("keytool %s: %v\n%s", arguments, err, out)
				}
				data, err := os.ReadFile(filepath.Join(dir, store))
				if err != nil {
					t.Fatal(err)
				}
				return data
			}
			generate := "-genkeypair -alias client -dname CN=client -keyalg " + c.algorithm
			if c.keyPassword != "" {
				generate += " -keypass:env KEY"
			}
			keytool("other", generate+" -alias other -dname CN=other")
			keytool("other", "-exportcert -alias other -file other.der")
			trust := keytool("trust", "-importcert -alias other -file other.der")
			keytool("keys", "-importcert -alias a-stranger -file other.der")
			keys := keytool("keys", generate)

			identity, err := Identity(c.password, c.keyPassword, keys)
			if err != nil || identity.Leaf.Subject.CommonName != "client" || len(identity.Certificate) != 1 {
				t.Fatalf("got %d certificates, %v; want the client's alone", len(identity.Certificate), err)
			}
			for name, want := range map[string]bool{"keys": true, "trust": false} {
				roots, err := Roots(map[string][]byte{"keys": keys, "trust": trust}[name], c.password)
				if err != nil {
					t.Fatal(err)
				}
				if _, err := identity.Leaf.Verify(x509.VerifyOptions{Roots: roots}); (err == nil) != want {
					t.Errorf("verifying the client against %s: %v", name, err)
				}
			}
			checkFailures(t, c.format, c.password, keys, trust)
		})
	}
}

func checkFailures(t *testing.T, format, password string, keys, trust []byte) {
	t.Helper()
	if _, err := Roots(trust, "wrong"); !errors.Is(err, ErrStorePassword) {
		t.Errorf("trust store with a wrong password: %v", err)
	}
	if _, err := Identity("wrong", "", keys); !errors.Is(err, ErrStorePassword) {
		t.Errorf("key store with a wrong password: %v", err)
	}
	if _, err := Identity(password, "", trust); err == nil {
		t.Error("a trust store gave an identity")
	}
	for n := 0; n < len(trust); n += 37 {
		if _, err := Roots(trust[:n], password); err == nil {
			t.Errorf("read a store cut to %d bytes", n)
		}
	}
	if format != "JKS" {
		return
	}
	if _, err := Identity(password, "wrong", keys); !errors.Is(err, ErrKeyPassword) {
		t.Errorf("wrong key password: %v", err)
	}
	if _, err := Roots(trust, ""); err != nil {
		t.Errorf("trust store without its password: %v", err)
	}
}
