package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestProblems(t *testing.T) {
	const (
		sasl     = withKafka + "\nkafka.security.protocol: SASL_PLAINTEXT\nkafka.sasl.mechanism: PLAIN"
		registry = withKafka + "\nschema.registry.url: http://r"
	)
	// Each case is the start of a file, then its problems.
	for _, c := range [][]string{
		{"port: many", `1: port: "many" is not a whole number`},
		{"port: 0", "1: port: …the least is 1"},
		{"port: 9042.5", "1: port: …whole number"},
		{"port: 99999999999999999999", "1: port: …out of range"},
		{"port: [1, 2]", "1: port: takes one value"},
		{"compression: zip", `1: compression: "zip" is not one of none, lz4, snappy`},
		{"ignoreErrors: Some", "1: ignoreErrors: …None, Driver, All"},
		{"jmx: maybe", "1: jmx: …true or false"},
		{"maxErrorRate: 90", "1: maxErrorRate: …90%"},
		{"maxErrorRate: NaN", "1: maxErrorRate: …90%"},
		{"maxBufferedBytes: 16 megs", "1: maxBufferedBytes: …16MiB"},
		{"retry.maxInterval: 30", "1: retry.maxInterval: …not a duration"},
		{"queryExecutionTimeout: 0", "1: queryExecutionTimeout: …more than 0"},
		{"retry: {initialInterval: 5s, maxInterval: 1s}", "1: retry.maxInterval: is less than"},
		{"http.address: 9640", "1: http.address: …host:port"},
		{"contactPoints: ok, a b, 300.1.1.1, h:0", `1: contactPoints: malformed: "a b", "300.1.1.1", "h:0"`},
		{"port: 1\nPORT: 2", "2: PORT: is set twice, here and on line 1"},
		{"auth:\n  username: a\nauth:\n  password: b", "3: auth: is set twice, here and on line 1"},
		{"auth.username: a\nauth:\n  username: b", "3: auth.username: is set twice, here and on line 1"},
		{"deadLetterTopic: a\nconfigs.deadLetterTopic: b", "2: deadLetterTopic: is set twice"},

		{"contactPoint: a", "1: warning: contactPoint: unknown key; did you mean contactPoints?"},
		{"localDc: a", "1: warning: localDc: …loadBalancing.localDc?"},
		{"bootstrap.servers: a", "1: warning: bootstrap.servers: …kafka.bootstrap.servers?"},
		{"author: me\nclassLoader: x", "1: warning: author: unknown key", "2: warning: classLoader: unknown key"},
		{"ssl.providr: JDK", "1: ssl.providr: …ssl.provider?"},
		{"kafka.securty.protcol: SSL", "1: kafka.securty.protcol: …kafka.security.protocol?"},
		{"pulsar.tlsFoo: x", "1: pulsar.tlsFoo: unknown key"},
		{"route.keyspac: x", "1: route.keyspac: …route.keyspace?"},
		{"topics.t.ks.u.mapping: id=key", "1: topics.t.ks.u.mapping: …topic.t.ks.u.mapping?"},
		{"topic.t.ks.tb.consistencyLvl: ONE", "1: topic.t.ks.tb.consistencyLvl: …topic.t.ks.tb.consistencyLevel?"},
		{"topic.t.codec.timzone: UTC", "1: topic.t.codec.timzone: …topic.t.codec.timeZone?"},
		{"topic.t.tb.mapping: id=key", "1: topic.t.tb.mapping: …<keyspace>.<table>"},
		{"topic.t.ks.u.mapping: {id: key}", "1: topic.t.ks.u.mapping.id: …not a map"},
		{"topic.t.ks.u.mapping: [id: key]", "1: topic.t.ks.u.mapping: each item"},
		{"datastax-java-driver.advanced.netty.daemon: true", "1: warning: …no counterpart"},
		{"jmx: true\nbatchSize: 3000\ntasks.max: 1\narchive: x\nresources: {cpu: 1}", "1: warning: jmx: has no effect", "2: warning: batchSize", "3: warning: tasks.max"},
		{"compression: lz4\n" + driver + "advanced.protocol.compression: snappy", "2: warning: …because compression is set"},

		{"topics: t, u", `1: topics: the topic "u" has no section`},
		{"inputs: [t, T]", `1: inputs: the topic "T" has no section; did you mean t?`},
		{"inputs: [t, a/b/t]", "1: inputs: persistent://public/default/t and persistent://a/b/t share"},
		{"inputs: [t, b/t]", "1: inputs: …not a Pulsar topic"},
		{"inputs: [t, a/b/t]" + withKafka, "1: inputs: …not a Kafka topic"},
		{"inputs: t\ntopic.u.ks.tb.mapping: id=key", "2: warning: topic.u: has no effect"},
		{"deadLetterTopic: persistent://public/default/t", "1: deadLetterTopic: …also an input"},
		{"topicsPattern: '*'", "1: topicsPattern: …not a regular expression"},
		{"topicsPattern: a.*\ninputSpecs: {b.*: {regexPattern: true}}", "2: inputSpecs.b.*: is a second pattern"},
		{"inputs: [t, u]\nroute: {keyspace: k, topicPrefix: app.}", "1: inputs: …route.topicPrefix"},
		{"route.ttl: 5", "1: route.keyspace: is required"},
		{"topic.u.codec.locale: de\ntopic.u.codec.timeZone: UTC", "1: topic.u: has codec settings but no table"},
		{"topic.t.ks.u.ttl: 5", "1: topic.t.ks.u.mapping: is required"},
		{"topic:\n  persistent://a/b/c:\n    ks.tb.mapping: id=key", "2: topic.persistent://a/b/c: …short name"},
		{"topic.t.ks.u.mapping: id=key, id=value", "1: topic.t.ks.u.mapping: …id"},
		{"topic.t.ks.tb.query: INSERT INTO ks.tb (id) VALUES (:id)", "1: topic.t.ks.tb.…deletesEnabled"},
		{"topic.t.ks.tb.ttl: -2", "1: topic.t.ks.tb.ttl: …the least is -1"},
		{"topic.t.codec:\n  locale: xx_YY\n  timeZone: Mars/Base\n  date: yyyy-'MM\n  unit: WEEKS",
			"2: topic.t.codec.locale: ", "3: topic.t.codec.timeZone: ", "4: topic.t.codec.date: ", "5: topic.t.codec.unit: "},
		{"retainOrdering: true\nretainKeyOrdering: true", "2: retainKeyOrdering: cannot"},
		{"retainKeyOrdering: true" + withKafka, "1: warning: retainKeyOrdering: …reads Kafka"},
		{"pulsar.serviceUrl: pulsar://p" + withKafka, "1: pulsar.serviceUrl: …kafka.bootstrap.servers"},
		{"pulsar.serviceUrl: p:6650", "1: pulsar.serviceUrl: …pulsar://"},
		{"pulsar.serviceUrl: pulsar://", "1: pulsar.serviceUrl: names no host"},
		{"connector.class: CassandraSinkConnector", " warning: name: …connect-f"},
		{"kafka.producer.bootstrap.servers: k", "1: kafka.bootstrap.servers: is required"},
		{"topics: T", `1: topics: the topic "T" has no section`},
		{"kafka.group.id: g", "1: warning: kafka.group.id: …reads Pulsar"},
		{"kafka.heartbeat.interval.ms: 50000" + withKafka, "1: kafka.heartbeat.interval.ms: must be less"},
		{"value.converter: avro" + withKafka, "1: value.converter: needs schema.registry.url"},

		{"auth.provider: GSSAPI", "1: auth.provider: …Kerberos"},
		{"auth.gssapi.principal: me", "1: auth.gssapi.principal: Kerberos"},
		{"kafka.security.protocol: SASL_SSL\nkafka.sasl.mechanism: GSSAPI" + withKafka, "2: kafka.sasl.mechanism: …Kerberos"},
		{"value.converter: com.acme.JsonConverter" + withKafka, "1: value.converter: …com.acme.JsonConverter…Java class"},
		{"transforms: a\ntransforms.a.type: B", "1: transforms: single message transforms"},
		{"inputSpecs.t.serdeClassName: a.B", "1: inputSpecs.t.serdeClassName: a Java class"},
		{"topicToSchemaType.t: a.B", "1: topicToSchemaType.t: a Java class"},
		{"inputSpecs.t.cryptoConfig.cryptoKeyReaderClassName: a.B", "1: inputSpecs.t.cryptoConfig…encrypted"},
		{"transformFunction: builtin://x", "1: transformFunction: "},
		{driverAuth + ".class: com.acme.Sigv4", "1: " + driverAuth + ".class: …Java class"},
		{"connector.class: io.lenses.CassandraSinkConnector\nname: n", "1: connector.class: …not the DataStax sink"},

		{"auth.provider: PLAIN", "1: auth.provider: PLAIN needs auth.username"},
		{"ssl.truststore.path: x", "1: ssl.truststore.path: would have no effect…ssl.provider"},
		{"ssl.hostnameValidation: false", "1: warning: ssl.hostnameValidation: has no effect"},
		{"ssl.provider: JKD\nssl.truststore.path: x", "1: ssl.provider: "},
		{"ssl.provider: JDK\nssl.truststore.path: /no/such", `2: ssl.truststore.path: cannot read "/no/such": no such file`},
		{"ssl.provider: JDK\nssl.truststore.path: /", "2: ssl.truststore.path: …is a directory"},
		{"ssl.provider: OpenSSL\nssl.openssl.privateKey: k", "2: ssl.openssl.privateKey: needs ssl.openssl.keyCertChain"},
		{"ssl.provider: JDK\nssl.cipherSuites: ROT13", "2: warning: …ROT13", "2: ssl.cipherSuites: leaves no cipher suite"},
		{"cloud.secureConnectBundle: base64:AAAA\ncontactPoints: a\nloadBalancing.localDc: b\nssl.provider: JDK",
			"1: …not a zip", "2: contactPoints: …cloud.secureConnectBundle", "3: loadBalancing.localDc: cannot", "4: ssl.provider: cannot"},
		{"kafka.ssl.truststore.location: x" + withKafka, "1: kafka.ssl.truststore.location: would have no effect…PLAINTEXT"},
		{"kafka.bootstrap.servers: SASL_SSL://k:9093", "1: kafka.bootstrap.servers: …kafka.security.protocol"},
		{"kafka.security.protocol: SSL", "1: kafka.security.protocol: would have no effect…reads Pulsar"},
		{sasl, "3: kafka.security.protocol: needs kafka.sasl.username"},
		{"schema.registry.ssl.truststore.location: x" + registry, "1: schema.registry.ssl.truststore.location: …not https"},
		{"pulsar.tlsTrustCertsFilePath: x", "1: pulsar.tlsTrustCertsFilePath: would have no effect"},
		{"kafka: {security.protocol: SSL, ssl.enabled.protocols: TLSv1}" + withKafka, "1: warning: …never used", "1: …must allow"},
		{"kafka: {security.protocol: SSL, ssl.enabled.protocols: TLSv1.3, ssl.protocol: TLSv1.2}" + withKafka, "1: kafka.ssl.protocol: "},
		{"basic.auth.credentials.source: SASL_INHERIT" + registry, "1: …does not use SASL"},
		{"basic.auth.credentials.source: USER_INFO" + registry, "1: …needs schema.registry.basic.auth.user.info"},
		{"bearer.auth.token: Canary7x\nbasic.auth.user.info: u:Canary7x" + registry, "1: bearer.auth.token: …keep one"},
		{"pulsar.useTls: true", "1: pulsar.useTls: "},
		{"pulsar.authPlugin: tls", "1: pulsar.authPlugin: …pulsar+ssl://"},
		{"secrets:\n  auth.password: {path: a, key: b}", "1: secrets: …CQLFLOW_CFG_AUTH_PASSWORD"},

		// wantProblems looks for the canary.
		{"auth.password: Canary7x", "1: auth.password: needs auth.username"},
		{"auth.pasword: Canary7x", "1: auth.pasword: …auth.password?"},
		{"apiKey: Canary7x", "1: apiKey: unknown key"},
		{"auth:\n  password:Canary7x", "1: auth: holds keys"},
		{"auth: {password:Canary7x: x}", "1: auth.password...: unknown key"},
		{"auth.password: {Canary7x: x}", "1: auth.password...: unknown key"},
		{"auth.username: u\nauth.password: [Canary7x]", "2: auth.password: takes one value"},
		{"auth.password: *Canary7x", "1: a value that starts with *"},
		{"auth.password: &Canary7x", "1: a value that starts with &"},
		{"auth.password: !Canary7x", "1: a value that starts with !"},
		{"auth.username: u\nauth.password: a${Canary7x}", "2: auth.password: …not set"},
		{"auth.username: u\nauth.password: a${Canary7x", "2: auth.password: …never closed"},
		{"port: 1\n  password:Canary7x", "1: port: the value is not"},
		{"contactPoints: u:Canary7x,x@h", "1: contactPoints: …no user or password"},
		{"ssl.provider: JDK\nssl.keystore.password: Canary7x", "2: ssl.keystore.password: would have no effect"},
		{"ssl.provider: JDK\nssl.keystore.path: base64:Canary7x", "2: ssl.keystore.path: …not PEM, JKS or PKCS12"},
		{"ssl.provider: JDK\nssl.keystore.path: base64:Canary7x!", "2: ssl.keystore.path: …not valid base64"},
		{"ssl.provider: JDK\nssl.keystore.path: " + strings.Repeat(canary, 9), "2: ssl.keystore.path: …base64:"},
		{"kafka.sasl.password: Canary7x" + withKafka, "1: kafka.sasl.password: would have no effect…PLAINTEXT"},
		{`kafka.sasl.jaas.config: PlainLoginModule required password="Canary7x` + sasl, "1: kafka.sasl.jaas.config: is not of the form"},
		{`kafka.sasl.jaas.config: ScramLoginModule required Canary7x=1;` + sasl, "1: kafka.sasl.jaas.config: has an option"},
		{`kafka.sasl.jaas.config: com.sun.security.auth.module.Krb5LoginModule required a=Canary7x;` + sasl, "1: kafka.sasl.jaas.config: is refused: Kerberos"},
		{"schema.registry.url: http://u:Canary7x%@r" + withKafka, "1: schema.registry.url: must be"},
		{"schema.registry.url: http://u:1/Canary7x@r" + withKafka, "1: schema.registry.url: must be"},
		{"basic.auth.user.info: Canary7x" + registry, "1: basic.auth.user.info: must be user:password"},
		{"pulsar.serviceUrl: pulsar://u:Canary7x@p", "1: pulsar.serviceUrl: cannot hold a user"},
		{"pulsar.serviceUrl: pulse://u:Canary7x@p", "1: pulsar.serviceUrl: the value does not"},
		{"pulsar.authParams: token:Canary7x", "1: pulsar.authParams: would have no effect…authPlugin"},
		{"pulsar.authPlugin: basic\npulsar.authParams: userId:u,password:a,Canary7x:b", "2: pulsar.authParams: has a parameter"},
		{"pulsar.authPlugin: oauth2\npulsar.authParams: '{Canary7x'", "2: pulsar.authParams: is not a JSON object"},
	} {
		t.Run(c[0], func(t *testing.T) {
			_, problems := Parse("f.yaml", []byte(c[0]+table), Options{})
			wantProblems(t, problems, c[1:]...)
		})
	}
}

func TestStrayLineOfPropertiesIsNotShown(t *testing.T) {
	_, problems := Parse("f.properties", []byte("auth.username=u\nauth.password=a\nCanary7x=="+table), Options{})
	wantProblems(t, problems, "f.properties:3: warning: this line holds no known key")
}

func TestMissingSpaceAfterColon(t *testing.T) {
	for text, key := range map[string]string{
		"ssl: {provider:JDK}": "ssl.provider", "auth: {password:hunter2}": "auth.password", "pulsar: {serviceUrl:pulsar+ssl://b:6651}": "pulsar.serviceUrl",
	} {
		_, problems := Parse("f.yaml", []byte(text+table), Options{})
		wantProblems(t, problems, "1: "+key+"...: has no value")
		if strings.Contains(problems[0].String(), "hunter2") {
			t.Errorf("%s shows the password", problems[0])
		}
	}
}

func TestFileWithNothingToWrite(t *testing.T) {
	_, problems := Parse("f.yaml", nil, Options{})
	wantProblems(t, problems, " topic: no table is configured")
	_, problems = Parse("f.yaml", []byte("route.keyspace: k"), Options{})
	wantProblems(t, problems, "1: route: has no topics")
	c, problems := Load("/no/such.yaml", Options{})
	wantProblems(t, problems, "/no/such.yaml: cannot read the file: no such file")
	equal(t, c, (*Config)(nil))
}

func TestInvalidFileKeepsWhatIsValid(t *testing.T) {
	const text = "configs:\n  topic:\n    t:\n      ks:\n        good:\n          mapping: id=key\n        bad:\n          mapping: id=key\n          ttl: x\n        unmapped:\n          ttl: 1\n"
	c, problems := Parse("f.yaml", []byte(text), Options{Sets: []string{"port=1"}})
	equal(t, problems.Fatal(), true)
	equal(t, c.CanReachCassandra(), true)
	equal(t, len(c.Sink.Topics["t"]), 2)
	equal(t, c.Sink.Topics["t"][0].Key, "topic.t.ks.good")
	equal(t, c.Sink.Topics["t"][1].TTL, int64(-1))
	wantProblems(t, Problems{
		c.Problem("topic.t.ks.good.mapping", "m", false), c.Problem("topic.t.ks.good.ttl", "m", true),
		c.Problem("port", "m", false), c.Problem("contactPoints", "m", false),
	}, "6: topic.t.ks.good.mapping: m", "5: warning: ", "--set: port: m", " contactPoints: m")

	for _, bad := range []string{"port: x", "auth.pasword: x", "passwrd: x\nauht.password: y", "ssl.truststore.path: x"} {
		if c, _ := Parse("f.yaml", []byte(bad+table), Options{}); c.CanReachCassandra() {
			t.Errorf("would connect despite %q", bad)
		}
	}
}

func TestSecretPrintsAsStars(t *testing.T) {
	c := clean(t, "auth: {username: u, password: Canary7x}"+table, Options{})
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%.3s"} {
		fmt.Fprintf(&out, verb+verb, c.Cassandra.Password, c)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "a", c.Cassandra.Password, "b", c.Cassandra)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "a", c.Cassandra.Password, "b", c.Cassandra)
	check(t, json.NewEncoder(&out).Encode(c.Cassandra.Password))
	if strings.Contains(out.String(), canary[:3]) {
		t.Errorf("the password shows in %s", &out)
	}
	equal(t, string(c.Cassandra.Password), canary)
}
