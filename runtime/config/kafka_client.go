package config

import (
	"crypto/tls"
	"errors"
	"regexp"
	"strings"
)

const jaasValue = `"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s;"']+`

var (
	jaasEntry   = regexp.MustCompile(`(?is)^([\w.$]+)\s+(?:required|requisite|sufficient|optional)((?:\s+[\w.-]+\s*=\s*(?:` + jaasValue + `))*)\s*;?$`)
	jaasOption  = regexp.MustCompile(`(?s)([\w.-]+)\s*=\s*(` + jaasValue + `)`)
	jaasEscape  = regexp.MustCompile(`\\(.)`)
	jaasModules = regexp.MustCompile(`^(?:[\w.]+\.)?org\.apache\.kafka\.common\.security\.(?:plain\.Plain|scram\.Scram)LoginModule$|^(?:Plain|Scram)LoginModule$`)
)

// client reads one client's connection. It uses fallback, if not nil, when it is given no brokers.
func (s scope) client(fallback []string) KafkaClient {
	c := KafkaClient{
		Brokers:        fallback,
		ClientID:       s.text(s.key("client.id")),
		RequestTimeout: s.duration(s.key("request.timeout.ms")),
		MetadataMaxAge: s.duration(s.key("metadata.max.age.ms")),
	}
	protocolKey := s.key("security.protocol")
	protocol := s.text(protocolKey)
	if servers := s.key("bootstrap.servers"); s.given(servers) || fallback == nil {
		c.Brokers = s.brokers(servers, protocolKey)
	}
	reason := protocolKey + " is " + protocol
	if s.invalid(protocolKey) {
		reason = ""
	}
	if strings.HasSuffix(protocol, "SSL") {
		c.TLS = s.kafkaTLS()
	} else {
		s.excuseAll(reason, "ssl")
	}
	if strings.HasPrefix(protocol, "SASL") {
		s.sasl(&c, protocolKey)
	} else {
		s.excuseAll(reason, "sasl")
	}
	return c
}

// brokers drops a listener's name, as in PLAINTEXT://host:9092, unless it asks for security that is off.
func (s scope) brokers(name, protocolKey string) []string {
	var items []string
	for _, item := range s.list(name) {
		if listener, address, ok := strings.Cut(item, "://"); ok && !mayHoldSecret.MatchString(item) {
			if item = address; aboutSecurity(listener) && !s.given(protocolKey) {
				s.fail(name, "a prefix such as %s does not turn security on; set %s", quote(listener+"://"), protocolKey)
			}
		}
		items = append(items, item)
	}
	return s.addresses(name, items, 9092)
}

func (s scope) kafkaTLS() *tls.Config {
	c := s.tls(tlsKeys{
		trust:         s.key("ssl.truststore.location", "ssl.truststore.certificates"),
		trustPassword: s.key("ssl.truststore.password"),
		store:         s.key("ssl.keystore.location"),
		storePassword: s.key("ssl.keystore.password"),
		chain:         s.key("ssl.keystore.certificate.chain"),
		key:           s.key("ssl.keystore.key"),
		keyPassword:   s.key("ssl.key.password"),
		suites:        s.key("ssl.cipher.suites"),
		protocols:     s.key("ssl.enabled.protocols"),
		checkName:     s.text(s.key("ssl.endpoint.identification.algorithm")) == "https",
	})
	if latest := s.key("ssl.protocol"); s.text(latest) == "TLSv1.2" {
		if c.MaxVersion = tls.VersionTLS12; c.MinVersion > c.MaxVersion {
			s.fail(latest, "is TLSv1.2, but the enabled protocols or cipher suites allow only TLSv1.3")
		}
	}
	return c
}

func (s scope) sasl(c *KafkaClient, protocolKey string) {
	mechanism := s.key("sasl.mechanism")
	if c.SASLMechanism = s.text(mechanism); !s.given(mechanism) {
		s.fail(protocolKey, "needs %s: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. Kafka's default is GSSAPI, and %s", mechanism, noKerberos)
	}
	login := s.key("sasl.username", "sasl.jaas.config")
	if strings.HasSuffix(login, "sasl.jaas.config") {
		s.excuseAll(login+" is set", "sasl.password")
		var err error
		if c.Username, c.Password, err = parseJAAS(s.text(login)); err != nil && !s.invalid(login) {
			s.fail(login, "%v", err)
		}
		return
	}
	password := s.key("sasl.password")
	c.Username, c.Password = s.text(login), s.secret(password)
	if (!s.given(login) || !s.given(password)) && !s.invalid(mechanism) {
		s.fail(protocolKey, "needs %s and %s, or kafka.sasl.jaas.config", login, password)
	}
}

func parseJAAS(text string) (username string, password Secret, err error) {
	m := jaasEntry.FindStringSubmatch(text)
	switch {
	case m == nil:
		return "", "", errors.New(`is not of the form: org.apache.kafka.common.security.plain.PlainLoginModule required username="..." password="...";`)
	case kerberos.MatchString(m[1]):
		return "", "", errors.New("is refused: " + noKerberos)
	case !jaasModules.MatchString(m[1]):
		return "", "", errors.New("the login module " + quote(m[1]) + " is refused: " + noJavaClass + "; use PlainLoginModule or ScramLoginModule")
	}
	for _, option := range jaasOption.FindAllStringSubmatch(m[2], -1) {
		value := jaasEscape.ReplaceAllString(unquote(option[2]), "$1")
		switch strings.ToLower(option[1]) {
		case "username":
			username = value
		case "password":
			password = Secret(value)
		case "servicename": // for Kerberos alone, but often copied along
		default:
			return "", "", errors.New("has an option other than username and password; delegation tokens and extensions are not supported")
		}
	}
	if username == "" || password == "" {
		return "", "", errors.New("needs both username and password")
	}
	return username, password, nil
}
