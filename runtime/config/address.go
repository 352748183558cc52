package config

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	hostName     = regexp.MustCompile(`^\w(?:[\w-]*\w)?(?:\.\w(?:[\w-]*\w)?)*\.?$`)
	dottedDigits = regexp.MustCompile(`^[\d.]+$`)
)

// hostPort checks a host with an optional port, and gives it one. It looks nothing up.
func hostPort(address string, defaultPort int) (string, bool) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = unbracket(address), strconv.Itoa(defaultPort)
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", false
	}
	return net.JoinHostPort(host, port), isHost(host)
}

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || len(host) <= 253 && hostName.MatchString(host) && !dottedDigits.MatchString(host)
}

// addresses checks the items of a key's list, and names each that is malformed.
func (l *loader) addresses(name string, items []string, defaultPort int) []string {
	if slices.ContainsFunc(items, mayHoldSecret.MatchString) {
		l.fail(name, "takes hosts and ports alone, with no user or password")
		return nil
	}
	var good, bad []string
	for _, item := range items {
		if address, ok := hostPort(item, defaultPort); !ok {
			bad = append(bad, quote(item))
		} else if !slices.Contains(good, address) {
			good = append(good, address)
		}
	}
	if bad != nil {
		l.fail(name, "malformed: %s; write host, host:port or [IPv6]:port, with commas between", strings.Join(bad, ", "))
	}
	return good
}

// parseWebURL drops the parser's error, which would quote any password.
func parseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || !isHost(u.Hostname()) {
		return nil, false
	}
	// An unescaped / ? or # in a password moves the @ out of the authority.
	return u, !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}
