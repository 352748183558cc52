package pulsar

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"cqlflow/runtime/config"
)

func TestAdminGoesOnToAHostThatWorks(t *testing.T) {
	host := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	for _, c := range []struct{ first, second, want int }{{503, 204, 0}, {502, 404, 404}, {403, 204, 403}, {500, 503, 503}} {
		client := &Client{cfg: &config.Config{Pulsar: &config.Pulsar{AdminURL: "http://" + host(c.first) + "," + host(c.second)}}}
		if err := client.newAdmin().call(t.Context(), http.MethodGet, "x", "", nil); statusOf(err) != c.want || (err == nil) != (c.want == 0) {
			t.Errorf("%d, then %d gave %v", c.first, c.second, err)
		}
	}
}
