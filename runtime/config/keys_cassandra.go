package config

import "time"

const driver = "datastax-java-driver."

var compressions = []string{"none", "lz4", "snappy"}

var cassandraKeys = []key{
	{name: "contactPoints", kind: kindList, def: "127.0.0.1", doc: "Host names or addresses, each with an optional `:port`"},
	{name: "port", kind: kindInt, def: "9042", min: 1, max: 65535, doc: "For contact points that give none"},
	{name: "loadBalancing.localDc", doc: "The datacenter to write through. Optional when the cluster has only one"},
	{name: "cloud.secureConnectBundle", kind: kindFile, secret: true, doc: "An Astra bundle, in place of contact points, datacenter and `ssl`. Raises `ANY`, `ONE` and `LOCAL_ONE` to `LOCAL_QUORUM`"},
	{name: "connectionPoolLocalSize", kind: kindInt, def: "1", min: 1, max: 1024, doc: "Connections to each node. One carries thousands of requests at once, in the fewest system calls"},
	{name: "queryExecutionTimeout", kind: kindDuration, def: "30", unit: time.Second, doc: "How long to wait for a reply"},
	{name: "compression", kind: kindChoice, def: "none", choices: compressions, doc: "Of the CQL protocol"},
	{name: "auth.provider", kind: kindChoice, def: "None", choices: []string{"None", "PLAIN"}, synonyms: map[string]string{"dse": "PLAIN"},
		doc: "A user name implies `PLAIN`. `GSSAPI` is refused"},
	{name: "auth.username", doc: "The role to log in as"},
	{name: "auth.password", secret: true, doc: "Its password"},
	{name: "auth.gssapi.keyTab", secret: true, effect: refused, doc: noKerberos},
	{name: "auth.gssapi.principal", effect: refused, doc: noKerberos},
	{name: "auth.gssapi.service", def: "dse", effect: refused, doc: noKerberos},
	{name: "ssl.provider", kind: kindChoice, def: "None", choices: []string{"None", "JDK", "OpenSSL"}, doc: "`JDK` and `OpenSSL` both turn TLS on, and mean the same"},
	{name: "ssl.hostnameValidation", kind: kindBool, def: "true", relaxes: true, doc: "Check the name in a node's certificate. Its chain is checked regardless"},
	{name: "ssl.cipherSuites", kind: kindList, doc: "The suites to allow, by their Java names"},
	{name: "ssl.truststore.path", kind: kindFile, doc: "Trusted certificates, in place of the system's"},
	{name: "ssl.truststore.password", secret: true, doc: "Of the trust store"},
	{name: "ssl.keystore.path", kind: kindFile, secret: true, doc: "The client's private key and certificate"},
	{name: "ssl.keystore.password", secret: true, doc: "Of the key store, or of an encrypted `ssl.openssl.privateKey`"},
	{name: "ssl.openssl.keyCertChain", kind: kindFile, doc: "The client's certificate chain, in place of a key store"},
	{name: "ssl.openssl.privateKey", kind: kindFile, secret: true, doc: "Its private key"},
}

var driverKeys = []key{
	{name: "basic.contact-points", kind: kindList, doc: "As `contactPoints`"},
	{name: "basic.load-balancing-policy.local-datacenter", doc: "As `loadBalancing.localDc`"},
	{name: "basic.cloud.secure-connect-bundle", kind: kindFile, secret: true, doc: "As `cloud.secureConnectBundle`"},
	{name: "basic.request.timeout", kind: kindDuration, unit: time.Millisecond, doc: "As `queryExecutionTimeout`"},
	{name: "basic.request.consistency", kind: kindChoice, choices: consistencies, doc: "For tables without a `consistencyLevel`"},
	{name: "basic.request.serial-consistency", kind: kindChoice, def: "SERIAL", choices: []string{"SERIAL", "LOCAL_SERIAL"}, doc: "Of conditional writes"},
	{name: "advanced.connection.pool.local.size", kind: kindInt, min: 1, max: 1024, doc: "As `connectionPoolLocalSize`"},
	{name: "advanced.connection.connect-timeout", kind: kindDuration, def: "5s", unit: time.Millisecond, doc: "How long to wait for a connection"},
	{name: "advanced.socket.keep-alive", kind: kindBool, def: "true", doc: "Send TCP keep-alive probes"},
	{name: "advanced.heartbeat.interval", kind: kindDuration, unit: time.Millisecond, zeroOK: true, doc: "The time between those probes"},
	{name: "advanced.protocol.compression", kind: kindChoice, choices: compressions, doc: "As `compression`"},
	{name: "advanced.protocol.version", kind: kindChoice, def: "V4", choices: []string{"V3", "V4", "V5", "DSE_V1", "DSE_V2"},
		synonyms: map[string]string{"3": "V3", "4": "V4", "5": "V5"}, doc: "Any other version gives `V4` and a warning"},
	{name: "advanced.auth-provider.class", kind: kindClass, choices: []string{"PlainTextAuthProvider", "DsePlainTextAuthProvider"}, doc: "As `auth.provider: PLAIN`"},
	{name: "advanced.auth-provider.username", doc: "As `auth.username`"},
	{name: "advanced.auth-provider.password", secret: true, doc: "As `auth.password`"},
	{name: "advanced.auth-provider.authorization-id", effect: refused, doc: "DSE's proxy login is not supported; log in as the role itself"},
	{name: "advanced.auth-provider.login-configuration.*", effect: refused, doc: noKerberos},
	{name: "advanced.ssl-engine-factory.class", kind: kindClass, choices: []string{"DefaultSslEngineFactory"}, doc: "Turns TLS on"},
	{name: "advanced.ssl-engine-factory.hostname-validation", kind: kindBool, def: "true", relaxes: true, doc: "As `ssl.hostnameValidation`"},
	{name: "advanced.ssl-engine-factory.cipher-suites", kind: kindList, doc: "As `ssl.cipherSuites`"},
	{name: "advanced.ssl-engine-factory.truststore-path", kind: kindFile, doc: "As `ssl.truststore.path`"},
	{name: "advanced.ssl-engine-factory.truststore-password", secret: true, doc: "As `ssl.truststore.password`"},
	{name: "advanced.ssl-engine-factory.keystore-path", kind: kindFile, secret: true, doc: "As `ssl.keystore.path`"},
	{name: "advanced.ssl-engine-factory.keystore-password", secret: true, doc: "As `ssl.keystore.password`"},
	{name: "advanced.metrics.*", effect: inert, doc: "the Java driver's metrics do not exist"},
	{name: "advanced.metadata.*", effect: inert, doc: "only the mapped tables' schema is read"},
}
