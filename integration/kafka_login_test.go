package integration

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"

	"cqlflow/integration/servers"
	"cqlflow/runtime/config"
)

func TestKafkaLogin(t *testing.T) {
	broker := servers.SecureKafka(t)
	const wrongPassword = "canary-wrong-5d1c"
	withTLS := func(change func(*tls.Config)) *tls.Config {
		settings := broker.PKI.ClientTLS()
		change(settings)
		return settings
	}
	trusting := withTLS(func(c *tls.Config) { c.Certificates = nil })
	type login struct {
		name, address       string
		tls                 *tls.Config
		mechanism, password string
		says                string // empty for success
	}
	logins := []login{
		{name: "client certificate", address: broker.TLSAddress, tls: broker.PKI.ClientTLS()},
		{name: "no client certificate", address: broker.TLSAddress, tls: trusting, says: "requires a client certificate"},
		{name: "no client certificate in TLS 1.2", address: broker.TLSAddress, says: "client certificate",
			tls: withTLS(func(c *tls.Config) { c.Certificates, c.MaxVersion = nil, tls.VersionTLS12 })},
		{name: "untrusted client certificate", address: broker.TLSAddress, says: "does not accept the client certificate",
			tls: withTLS(func(c *tls.Config) { c.Certificates = []tls.Certificate{broker.PKI.UntrustedClient.Certificate} })},
		{name: "wrong CA", address: broker.TLSAddress, says: "not signed by a trusted CA",
			tls: withTLS(func(c *tls.Config) { c.RootCAs = x509.NewCertPool() })},
		{name: "wrong host name", address: broker.TLSAddress, says: "not for this host name",
			tls: withTLS(func(c *tls.Config) { c.ServerName = "other.invalid" })},
		{name: "plain text to TLS", address: broker.TLSAddress, says: "expects TLS"},
		{name: "plain SASL to TLS", address: broker.SASLTLSAddress, mechanism: "PLAIN", password: broker.Password, says: "expects TLS"},
		{name: "TLS to plain text", address: broker.Address, tls: trusting, says: "expects plain text"},
		{name: "no SASL", address: broker.SASLAddress, says: "requires a SASL login"},
		{name: "no SASL over TLS", address: broker.SASLTLSAddress, tls: trusting, says: "requires a SASL login"},
		{name: "needless SASL", address: broker.Address, mechanism: "PLAIN", password: broker.Password, says: "does not use SASL"},
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		logins = append(logins,
			login{mechanism, broker.SASLAddress, nil, mechanism, broker.Password, ""},
			login{mechanism + " over TLS", broker.SASLTLSAddress, trusting, mechanism, broker.Password, ""},
			login{mechanism + " wrong password", broker.SASLTLSAddress, trusting, mechanism, wrongPassword, `wrong user name or password for "app" with ` + mechanism})
	}
	for _, l := range logins {
		t.Run(l.name, func(t *testing.T) {
			r := newKafkaRig(t, broker.Address)
			settings := r.cfg.Kafka
			client := &settings.Consumer
			client.Brokers, client.TLS, client.SASLMechanism = []string{l.address}, l.tls, l.mechanism
			client.Username, client.Password = broker.Username, config.Secret(l.password)
			var err error
			if l.says == "" {
				settings.Producer, settings.Admin, r.cfg.DeadLetterTopic = *client, *client, r.name+"-dlq"
				r.create(r.name, 1, nil)
				r.produce(kafkaNumbered(r.name, 0, 1)...)
				r.must(r.forward(r.newProducer(), r.receive(r.subscribe(), 1)[0]))
			} else {
				_, err = r.tryConnect()
				r.wantError(err, l.says)
			}
			if output := fmt.Sprint(err, r.logged()); strings.Contains(output, broker.Password) || strings.Contains(output, wrongPassword) {
				t.Error("a password was revealed")
			}
		})
	}
}
