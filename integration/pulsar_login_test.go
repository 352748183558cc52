package integration

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cqlflow/integration/servers"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar"
)

// pulsarIssuer stands in for an OAuth2 issuer. Its refusal echoes the secret, as a careless one might.
func pulsarIssuer(t *testing.T, secret, token string) string {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, given, _ := r.BasicAuth()
		switch given = cmp.Or(given, r.FormValue("client_secret")); {
		case r.URL.Path == "/.well-known/openid-configuration":
			_, _ = fmt.Fprintf(w, `{"token_endpoint":"http://%s/token"}`, r.Host)
		case given == secret && r.FormValue("audience") == "pulsar" && r.FormValue("grant_type") == "client_credentials":
			_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
		default:
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":"not %s"}`, given)
		}
	}))
	t.Cleanup(issuer.Close)
	return issuer.URL
}

type pulsarLog struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *pulsarLog) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func TestPulsarLogin(t *testing.T) {
	server := servers.SecurePulsar(t)
	const canary = "canary-0451"
	tokenFile := filepath.Join(t.TempDir(), "token")
	untrustedPEM, err := os.ReadFile(server.PKI.UntrustedCAFile)
	if err == nil {
		err = os.WriteFile(tokenFile, []byte(server.Token+"\r\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	trusted, untrusted := server.PKI.ClientTLS().RootCAs, x509.NewCertPool()
	untrusted.AppendCertsFromPEM(untrustedPEM)
	token := config.PulsarAuth{Method: "token", Token: config.Secret(server.Token)}
	oauth2 := func(secret config.Secret, token string) config.PulsarAuth {
		return config.PulsarAuth{Method: "oauth2", IssuerURL: pulsarIssuer(t, "right", token), Audience: "pulsar", ClientID: "sink", ClientSecret: secret}
	}
	certificate := config.PulsarAuth{Method: "tls"}
	stranger := &server.PKI.UntrustedClient.Certificate

	for _, c := range []struct {
		name, url string
		tls       *tls.Config
		auth      config.PulsarAuth
		want      string // in the error
	}{
		{name: "token", auth: token},
		{name: "token file", auth: config.PulsarAuth{Method: "token", TokenFile: tokenFile}},
		{name: "token over HTTP", url: server.AdminURL, auth: token},
		{name: "token over TLS", tls: &tls.Config{RootCAs: trusted}, auth: token},
		{name: "client certificate", tls: server.PKI.ClientTLS(), auth: certificate},
		{name: "OAuth2", auth: oauth2("right", server.Token)},
		{name: "no login", want: "demands a login"},
		{name: "wrong token", auth: config.PulsarAuth{Method: "token", Token: canary}, want: "refused the token"},
		{name: "wrong token over HTTP", url: server.AdminURL, auth: config.PulsarAuth{Method: "token", Token: canary}, want: "refused the token"},
		{name: "wrong password", auth: config.PulsarAuth{Method: "basic", Username: "sink", Password: canary}, want: "refused the user name or password"},
		{name: "wrong CA", tls: &tls.Config{RootCAs: untrusted}, auth: token, want: "not signed by a trusted CA"},
		{name: "wrong host name", tls: &tls.Config{RootCAs: trusted, ServerName: "other.invalid"}, auth: token, want: "for another host name"},
		{name: "wrong client certificate", tls: &tls.Config{RootCAs: trusted, Certificates: []tls.Certificate{*stranger}}, auth: certificate, want: "refused the client certificate"},
		{name: "wrong OAuth2 secret", auth: oauth2(canary, server.Token), want: "issuer refused the client id, client secret"},
		{name: "wrong OAuth2 issuer", auth: oauth2("right", canary), want: "refused the token from the OAuth2 issuer"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cfg := pulsarConfig(cmp.Or(c.url, server.ServiceURL))
			if c.tls != nil {
				cfg.Pulsar.ServiceURL = server.TLSServiceURL
			}
			cfg.Pulsar.TLS, cfg.Pulsar.Auth, cfg.Pulsar.SubscriptionType, cfg.Inputs = c.tls, c.auth, "Shared", []string{"login"}
			var log pulsarLog
			err := pulsarLogIn(t.Context(), cfg, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
			log.Lock()
			defer log.Unlock()
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got error %v, want %q; log:\n%.3000s", err, c.want, &log.text)
			}
			if all := fmt.Sprint(err, &log.text); strings.Contains(all, canary) || strings.Contains(all, server.Token) {
				t.Errorf("a secret is in: %s", all)
			}
		})
	}
}

func pulsarLogIn(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	client, err := pulsar.Connect(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer client.Close()
	consumer, err := client.Subscribe(ctx)
	if err != nil {
		return err
	}
	return consumer.Close(ctx)
}
