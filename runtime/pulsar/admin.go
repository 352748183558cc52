package pulsar

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"cqlflow/runtime/pulsar/delivery"
)

// An admin calls the brokers' REST API, with the client's login and trust.
type admin struct {
	client *Client
	http   *http.Client
}

// An adminError is an answer other than success. Its text is in the form that isRejected knows.
type adminError struct {
	status int
	reason string
}

func (e *adminError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the admin API answered Code: %d %.200s", e.status, e.reason))
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*adminError](err); ok {
		return answer.status
	}
	return 0
}

func (c *Client) newAdmin() *admin {
	return &admin{c, &http.Client{
		Timeout:   c.operationTimeout(),
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.cfg.Pulsar.TLS.Clone()},
		// A broker redirects to the topic's owner, and Go drops the login on the way to another host.
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			if len(before) > 10 || next.URL.Scheme != before[0].URL.Scheme {
				return http.ErrUseLastResponse
			}
			next.Header["Authorization"] = before[0].Header["Authorization"]
			return nil
		},
	}}
}

func topicPath(t delivery.Topic) string {
	return "persistent/" + t.Namespace + "/" + url.PathEscape(t.Short)
}

// call tries each of the admin URL's hosts until one answers. It decodes any JSON into result.
func (a *admin) call(ctx context.Context, method, path, body string, result any) (err error) {
	scheme, rest, _ := strings.Cut(a.client.cfg.Pulsar.AdminURL, "://")
	hosts, prefix, _ := strings.Cut(rest, "/")
	for host := range strings.SplitSeq(hosts, ",") {
		base := strings.TrimSuffix(scheme+"://"+host+"/"+prefix, "/")
		err = a.callAt(ctx, method, base+"/admin/v2/"+path, body, result)
		switch status := statusOf(err); {
		case status >= http.StatusInternalServerError: // a broker that is stopping, or a proxy for one that has
		case err == nil || status != 0:
			return err
		default:
			err = a.client.explain(base, fmt.Errorf("check pulsar.adminUrl: %w", err))
		}
	}
	return err
}

func (a *admin) callAt(ctx context.Context, method, address, body string, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if err := a.logIn(request); err != nil {
		return err
	}
	response, err := a.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer := json.NewDecoder(io.LimitReader(response.Body, 16<<20))
	if response.StatusCode >= http.StatusMultipleChoices {
		var failure struct{ Reason string }
		_ = answer.Decode(&failure) // a page that is not the broker's own is left out
		return &adminError{response.StatusCode, failure.Reason}
	}
	if result == nil || response.StatusCode == http.StatusNoContent {
		return nil
	}
	if err := answer.Decode(result); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (a *admin) logIn(request *http.Request) error {
	provider, ok := a.client.auth.(interface{ GetData() ([]byte, error) })
	if !ok {
		return nil
	}
	data, err := provider.GetData()
	switch a.client.cfg.Pulsar.Auth.Method {
	case "token", "oauth2":
		request.Header.Set("Authorization", "Bearer "+string(data))
	case "basic":
		request.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString(data))
	}
	return err
}
