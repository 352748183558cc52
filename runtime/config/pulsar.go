package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"slices"
	"strings"
)

var pulsarPorts = map[string]int{"pulsar": 6650, "pulsar+ssl": 6651, "http": 80, "https": 443}

func (l *loader) pulsar(name string) *Pulsar {
	p := &Pulsar{
		DiscoveryInterval: l.duration(l.pick("pulsar.autoDiscoveryInterval", "pulsar.autoUpdatePartitionsIntervalSeconds")),
		ReceiverQueueSize: l.number("pulsar.receiverQueueSize"),
		Guarantee:         l.text("processingGuarantees"),
		NackDelay:         l.duration("negativeAckRedeliveryDelayMs"),
	}
	for _, s := range l.under("inputSpecs") {
		if s.name == "inputSpecs.<topic>.receiverQueueSize" {
			p.ReceiverQueueSize = max(p.ReceiverQueueSize, l.number(s.canonical))
		}
	}
	p.Subscription = cmp.Or(l.text("sourceSubscriptionName"), l.text("tenant")+"/"+l.text("namespace")+"/"+name)
	p.SubscriptionType = l.subscriptionType(p.Guarantee)
	position := l.text("sourceSubscriptionPosition")
	p.StartAtLatest = position == "Latest" || position == "" && l.Hosted
	l.pulsarConnection(p)
	return p
}

func (l *loader) subscriptionType(guarantee string) string {
	ordered, keyOrdered := l.flag("retainOrdering"), l.flag("retainKeyOrdering")
	switch {
	case keyOrdered && ordered:
		l.fail("retainKeyOrdering", "cannot be true with retainOrdering; keep one")
	case keyOrdered && guarantee == "EFFECTIVELY_ONCE":
		l.fail("retainKeyOrdering", "cannot be true with processingGuarantees EFFECTIVELY_ONCE, which needs a Failover subscription")
	case keyOrdered:
		return "Key_Shared"
	case l.Hosted && !ordered && guarantee != "EFFECTIVELY_ONCE":
		return "Shared"
	}
	return "Failover"
}

func (l *loader) pulsarConnection(p *Pulsar) {
	p.ListenerName = l.text("pulsar.listenerName")
	p.OperationTimeout = l.duration("pulsar.operationTimeoutMs")
	p.ConnectionTimeout = l.duration("pulsar.connectionTimeoutMs")
	p.KeepAliveInterval = l.duration("pulsar.keepAliveIntervalSeconds")
	p.ServiceURL = l.pulsarURL("pulsar.serviceUrl", "pulsar://", "pulsar+ssl://", "http://", "https://")
	if l.given("pulsar.adminUrl") {
		p.AdminURL = l.pulsarURL("pulsar.adminUrl", "http://", "https://")
	} else {
		p.AdminURL = adminURLBeside(p.ServiceURL)
	}
	known := p.ServiceURL != "" && p.AdminURL != "" && !l.invalid("pulsar.serviceUrl") && !l.invalid("pulsar.adminUrl")
	if l.flag("pulsar.useTls") && known && !asksForTLS(p.ServiceURL) {
		l.fail("pulsar.useTls", "is true, but pulsar.serviceUrl is not pulsar+ssl:// or https://")
	}
	if asksForTLS(p.ServiceURL) || asksForTLS(p.AdminURL) || !known {
		p.TLS = l.pulsarTLS()
	}
	l.pulsarAuth(p)
	l.excuse("neither pulsar.serviceUrl nor pulsar.adminUrl asks for TLS (pulsar+ssl://, https://)", "pulsar")
	if known && p.TLS != nil && !asksForTLS(p.ServiceURL) {
		l.warn("pulsar.serviceUrl", "messages and credentials travel in plain text: only pulsar.adminUrl asks for TLS")
	}
}

func asksForTLS(url string) bool {
	return strings.HasPrefix(url, "pulsar+ssl://") || strings.HasPrefix(url, "https://")
}

// pulsarURL checks a URL, which may name several hosts. It returns nothing for a bad one.
func (l *loader) pulsarURL(name string, schemes ...string) string {
	scheme, rest, _ := strings.Cut(l.text(name), "://")
	scheme = strings.ToLower(scheme)
	if !slices.Contains(schemes, scheme+"://") {
		l.fail(name, "%s does not start with one of %s", quote(l.text(name)), strings.Join(schemes, " "))
		return ""
	}
	if strings.Contains(rest, "@") {
		l.fail(name, "cannot hold a user or password; see pulsar.authPlugin")
		return ""
	}
	authority, path, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
	hosts := strings.FieldsFunc(authority, func(r rune) bool { return r == ',' || r == ';' || r == ' ' })
	if len(hosts) == 0 {
		l.fail(name, "names no host")
	}
	if hosts = distinct(hosts); len(l.addresses(name, hosts, pulsarPorts[scheme])) < max(1, len(hosts)) {
		return ""
	}
	return strings.TrimSuffix(scheme+"://"+strings.Join(hosts, ",")+"/"+path, "/")
}

// adminURLBeside gives the admin API's usual place on a broker.
func adminURLBeside(serviceURL string) string {
	scheme, rest, _ := strings.Cut(serviceURL, "://")
	if !strings.HasPrefix(scheme, "pulsar") {
		return serviceURL
	}
	first, _ := hostPort(rest[:strings.IndexAny(rest+",", ",/")], pulsarPorts[scheme])
	host, _, _ := net.SplitHostPort(first) // checked with the URL
	if asksForTLS(serviceURL) {
		return "https://" + net.JoinHostPort(host, "8443")
	}
	return "http://" + net.JoinHostPort(host, "8080")
}

func (l *loader) pulsarTLS() *tls.Config {
	insecure := l.flag("pulsar.tlsAllowInsecureConnection")
	c := l.tls(tlsKeys{
		trust:         l.pick("pulsar.tlsTrustCertsFilePath", "pulsar.tlsTrustStorePath"),
		trustPassword: "pulsar.tlsTrustStorePassword",
		store:         "pulsar.tlsKeyStorePath",
		storePassword: "pulsar.tlsKeyStorePassword",
		chain:         "pulsar.tlsCertificateFilePath",
		key:           "pulsar.tlsKeyFilePath",
		suites:        "pulsar.tlsCiphers",
		protocols:     "pulsar.tlsProtocols",
		checkName:     l.flag("pulsar.tlsEnableHostnameVerification") || insecure, // so that no check of the chain is added
	})
	if insecure {
		c.InsecureSkipVerify = true
		l.warn("pulsar.tlsAllowInsecureConnection", "any certificate is accepted, so anyone on the path can pose as the broker")
	}
	return c
}
