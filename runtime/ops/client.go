package ops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
)

const maxStatusBytes = 32 << 20

// direct uses no proxy, and follows no redirect.
var direct = &http.Client{
	Timeout: requestTime, Transport: &http.Transport{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func get(ctx context.Context, address, path string) (*http.Response, error) {
	address = strings.TrimSuffix(strings.TrimPrefix(address, "http://"), "/")
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := direct.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("no cqlflow is listening at %s; give the http.address of a running one as --address", address)
	}
	return response, err
}

// Probe returns why the process that serves at address is not ready, or nil if it is.
func Probe(ctx context.Context, address string) error {
	response, err := get(ctx, address, "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reasons, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	lines := strings.Split(strings.TrimSpace(string(reasons)), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return fmt.Errorf("not ready: %s", strings.Join(lines, "\n"))
}

// Fetch returns the status of the process that serves at address.
func Fetch(ctx context.Context, address string) (Status, error) {
	var status Status
	response, err := get(ctx, address, "/status")
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxStatusBytes)).Decode(&status)
	switch {
	case status.Format > statusFormat:
		return Status{}, fmt.Errorf("%s gives a status of format %d, and this version reads format %d; upgrade cqlflow", address, status.Format, statusFormat)
	case err != nil || status.Format == 0:
		return Status{}, fmt.Errorf("%s answered HTTP %d, and not with the status of a cqlflow", address, response.StatusCode)
	}
	return status, nil
}
