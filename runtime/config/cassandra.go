package config

import (
	"crypto/tls"
)

const (
	driverAuth = driver + "advanced.auth-provider"
	driverSSL  = driver + "advanced.ssl-engine-factory"
)

func (l *loader) cassandra() Cassandra {
	l.checkProtocolVersion()
	c := Cassandra{
		Compression:        l.text(l.pick("compression", driver+"advanced.protocol.compression")),
		ConnectionsPerNode: l.number(l.pick("connectionPoolLocalSize", driver+"advanced.connection.pool.local.size")),
		RequestTimeout:     l.duration(l.pick("queryExecutionTimeout", driver+"basic.request.timeout")),
		ConnectTimeout:     l.duration(driver + "advanced.connection.connect-timeout"),
		KeepAlive:          -1,
		SerialConsistency:  l.text(driver + "basic.request.serial-consistency"),
	}
	if l.flag(driver + "advanced.socket.keep-alive") {
		c.KeepAlive = l.duration(driver + "advanced.heartbeat.interval")
	}
	l.excuse("keep-alive is off", driver+"advanced.heartbeat.interval")
	c.Username, c.Password = l.cassandraLogin()

	points := l.pick("contactPoints", driver+"basic.contact-points")
	localDC := l.pick("loadBalancing.localDc", driver+"basic.load-balancing-policy.local-datacenter")
	if bundle := l.bundleKey(); l.given(bundle) {
		c.Astra = l.astra(bundle, points, localDC)
		return c
	}
	c.ContactPoints = l.addresses(points, l.list(points), l.number("port"))
	c.LocalDC = l.text(localDC)
	c.TLS = l.cassandraTLS()
	return c
}

func (l *loader) bundleKey() string {
	return l.pick("cloud.secureConnectBundle", driver+"basic.cloud.secure-connect-bundle")
}

func (l *loader) checkProtocolVersion() {
	const name = driver + "advanced.protocol.version"
	if version := l.text(name); version != "V4" {
		l.warn(name, "%s is not spoken here, so V4 is used", version)
	}
}

func (l *loader) cassandraLogin() (string, Secret) {
	username := l.pick("auth.username", driverAuth+".username")
	password := l.pick("auth.password", driverAuth+".password")
	plain, class := l.text("auth.provider") == "PLAIN", l.text(driverAuth+".class")
	switch {
	case l.given(username):
	case l.given(password):
		l.fail(password, "needs %s too", username)
	case plain:
		l.fail("auth.provider", "PLAIN needs auth.username and auth.password")
	case class != "":
		l.fail(driverAuth+".class", "needs a username and a password")
	}
	return l.text(username), l.secret(password)
}

func (l *loader) cassandraTLS() *tls.Config {
	provider, class := l.text("ssl.provider"), l.text(driverSSL+".class")
	switch {
	case l.invalid("ssl.provider") || l.invalid(driverSSL+".class"):
		l.excuse("", "ssl", driverSSL)
		return nil
	case provider == "None" && class == "":
		l.excuse("TLS is off until ssl.provider is JDK or OpenSSL", "ssl", driverSSL)
		return nil
	}
	return l.tls(tlsKeys{
		trust:         l.pick("ssl.truststore.path", driverSSL+".truststore-path"),
		trustPassword: l.pick("ssl.truststore.password", driverSSL+".truststore-password"),
		store:         l.pick("ssl.keystore.path", driverSSL+".keystore-path"),
		storePassword: l.pick("ssl.keystore.password", driverSSL+".keystore-password"),
		chain:         "ssl.openssl.keyCertChain",
		key:           "ssl.openssl.privateKey",
		suites:        l.pick("ssl.cipherSuites", driverSSL+".cipher-suites"),
		checkName:     l.flag(l.pick("ssl.hostnameValidation", driverSSL+".hostname-validation")),
	})
}

func (l *loader) astra(bundle, points, localDC string) *Astra {
	clash := func(name string) {
		l.fail(name, "cannot be set with %s, which gives the hosts, the datacenter and TLS", bundle)
	}
	for _, name := range []string{points, localDC} {
		if l.given(name) {
			clash(name)
		}
	}
	for _, s := range append(l.under("ssl"), l.under(driverSSL)...) {
		if !s.invalid && !s.isDefault() {
			clash(s.canonical)
		}
	}
	l.excuse("the bundle gives the port", "port")
	data := l.material(bundle)
	if data == nil {
		return nil
	}
	astra, err := parseBundle(data)
	if err != nil {
		l.fail(bundle, "cannot use %s: %v", l.describeMaterial(bundle), err)
	}
	return astra
}
