package pulsar

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// oauth2 logs in with client credentials. The library's own flow has no timeout, and cannot tell a
// wrong secret from an issuer that is down.
func (c *Client) oauth2(ctx context.Context) (pulsar.Authentication, error) {
	auth := &c.cfg.Pulsar.Auth
	// Not the default transport, which the library sets to trust only the broker's CA.
	web := &http.Client{Timeout: c.operationTimeout(), Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	flow := clientcredentials.Config{ClientID: auth.ClientID, ClientSecret: string(auth.ClientSecret), Scopes: strings.Fields(auth.Scope)}
	if auth.Audience != "" {
		flow.EndpointParams = url.Values{"audience": {auth.Audience}}
	}
	var first *oauth2.Token
	err := c.retry(ctx, "cannot reach the OAuth2 issuer", isRefusal, func() (err error) {
		if flow.TokenURL, err = tokenEndpoint(ctx, web, auth.IssuerURL); err == nil {
			first, err = flow.Token(context.WithValue(ctx, oauth2.HTTPClient, web))
		}
		return c.explainIssuer(err)
	})
	if err != nil {
		return nil, err
	}
	tokens := oauth2.ReuseTokenSource(first, flow.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, web)))
	return pulsar.NewAuthenticationTokenFromSupplier(func() (string, error) {
		token, err := tokens.Token()
		if err != nil {
			return "", c.explainIssuer(err)
		}
		return token.AccessToken, nil
	}), nil
}

func tokenEndpoint(ctx context.Context, web *http.Client, issuer string) (string, error) {
	address := strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !strings.HasPrefix(request.URL.Scheme, "http") {
		return "", refuse("the OAuth2 issuerUrl is not an http or https URL")
	}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if isPassing(response.StatusCode) {
		return "", fmt.Errorf("%s: %s", request.URL.Redacted(), response.Status)
	}
	var found struct {
		Endpoint string `json:"token_endpoint"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&found) != nil || found.Endpoint == "" {
		return "", refuse("%s (%s) names no token endpoint; check the OAuth2 issuerUrl", request.URL.Redacted(), response.Status)
	}
	return found.Endpoint, nil
}

// explainIssuer leaves out the body of the issuer's answer, which may echo the request.
func (c *Client) explainIssuer(err error) error {
	var answer *oauth2.RetrieveError
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return refuse("the certificate of the OAuth2 issuer is not trusted: %w", err)
	case !errors.As(err, &answer):
		return err
	case isPassing(answer.Response.StatusCode):
		return fmt.Errorf("the OAuth2 issuer answered %s", answer.Response.Status)
	}
	return refuse("the OAuth2 issuer refused the client id, client secret, audience or scope: %s %.60s",
		answer.Response.Status, c.logs.secrets.Replace(answer.ErrorCode))
}

func isPassing(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
