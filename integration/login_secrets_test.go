package integration

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"

	"cqlflow/integration/servers"
)

// A secretsTest runs a sink that must log in to everything, at debug level, and looks for secrets in what it prints.
type secretsTest struct {
	j *job
	// right holds settings with real secrets, and secrets those secrets alone.
	right   keys
	secrets []string
}

// A secretCase changes some secret settings.
type secretCase struct {
	name    string
	changes keys
	refusal string // part of the error; empty if the sink must write
}

func newSecretsTest(t *testing.T, m mode) *secretsTest {
	node := servers.SecureCassandra(t)
	stores, err := node.PKI.KeyStores()
	check(t, err)
	j := newLoginJob(t, m, node)
	j.asNewRole()
	j.exec("GRANT MODIFY ON KEYSPACE $ks TO $ks")
	j.set("log.level", "debug").set("verbose", true).set("ssl.truststore.path", stores.TrustJKS).withDeadLetters()
	identity := inBase64(fileContent(t, stores.ClientPKCS12))
	return &secretsTest{
		j: j,
		right: keys{
			"auth.password": j.configs["auth.password"], "ssl.truststore.password": stores.Password,
			"ssl.keystore.path": identity, "ssl.keystore.password": stores.Password,
		},
		secrets: []string{canary, stores.Password, identity[200:230]},
	}
}

var debugLine = map[string]string{"text": "level=DEBUG", "json": `"level":"DEBUG"`}

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

// secretWays are the ways to give a setting. Each returns any arguments that it needs.
var secretWays = []struct {
	name string
	give func(t *testing.T, j *job, key, value string) []string
}{
	{"file", func(_ *testing.T, j *job, key, value string) []string {
		j.set(key, value)
		return nil
	}},
	{"set", func(_ *testing.T, _ *job, key, value string) []string { return []string{"--set", key + "=" + value} }},
	{"environment", func(t *testing.T, _ *job, key, value string) []string {
		t.Setenv("CQLFLOW_CFG_"+strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(wordBreak.ReplaceAllString(key, "${1}_$2"))), value)
		return nil
	}},
}

// run tries each case in each way, and takes turns with the log formats.
func (s *secretsTest) run(t *testing.T, cases []secretCase) {
	for i, c := range cases {
		for k, way := range secretWays {
			format := []string{"text", "json"}[(i+k)%2]
			t.Run(c.name+"/"+way.name+"/"+format, func(t *testing.T) {
				j := s.j.with(t, keys{"log.format": format})
				var args []string
				for key, value := range s.right.and(c.changes) {
					if delete(j.configs, key); value != nil {
						args = append(args, way.give(t, j, key, value.(string))...)
					}
				}
				if c.refusal == "" {
					s.wantSecrecy(t, j.wantWrite(args...), debugLine[format])
				} else {
					s.wantSecrecy(t, j.wantRefusal(args...), c.refusal)
				}
			})
		}
	}
}

// wantSecrecy also requires some text, lest the output be clean only because the sink stopped for another reason.
func (s *secretsTest) wantSecrecy(t *testing.T, output, text string) {
	t.Helper()
	wantAll(t, output, text)
	for _, secret := range s.secrets {
		for _, form := range spellings(secret) {
			if strings.Contains(output, form) {
				t.Errorf("the secret %q is in the output, as %q", secret, form)
			}
		}
	}
}

// spellings returns a secret as text, as Go prints bytes, and as it would be at any offset in base64.
func spellings(secret string) []string {
	forms := []string{secret, fmt.Sprintf("%x", secret), strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]")}
	for offset := range 3 {
		rest := secret[offset:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return forms
}

func TestKafkaSinkKeepsSecrets(t *testing.T) {
	server := servers.SecureKafka(t)
	stores, err := server.PKI.KeyStores()
	check(t, err)
	s := newSecretsTest(t, mode{"kafka", func(t testing.TB) broker { return newKafkaBroker(t, servers.SecureKafka(t)) }, startStandalone})
	registry := withRegistry(t, s.j).registry
	maps.Copy(s.j.configs, keys{
		"kafka.bootstrap.servers": server.SASLTLSAddress, "kafka.security.protocol": "SASL_SSL", "kafka.sasl.mechanism": "SCRAM-SHA-512",
		"kafka.ssl.truststore.location": stores.TrustPKCS12, "kafka.ssl.keystore.location": stores.ClientJKS,
		"schema.registry.ssl.truststore.location": stores.TrustJKS, "schema.registry.ssl.keystore.location": stores.ClientPKCS12,
	})
	const userInfo = "schema.registry.basic.auth.user.info"
	storePasswords := []string{
		"kafka.ssl.truststore.password", "kafka.ssl.keystore.password", "kafka.ssl.key.password",
		"schema.registry.ssl.truststore.password", "schema.registry.ssl.keystore.password",
	}
	maps.Copy(s.right, keys{"kafka.sasl.username": server.Username, "kafka.sasl.password": server.Password, userInfo: "app:" + registry.Password})
	for _, key := range storePasswords {
		s.right[key] = stores.Password
	}
	s.secrets = append(s.secrets, server.Password, registry.Password)

	jaas := func(options string) keys {
		return keys{"kafka.sasl.username": nil, "kafka.sasl.password": nil,
			"kafka.sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required username="` + server.Username + `" ` + options}
	}
	inURL := func(password string) keys {
		return keys{userInfo: nil, "schema.registry.url": strings.Replace(registry.URL, "//", "//app:"+password+"@", 1)}
	}
	cases := []secretCase{
		{name: "right"},
		{"right JAAS and URL", jaas(`password="` + server.Password + `";`).and(inURL(registry.Password)), ""},
		{"SCRAM", keys{"kafka.sasl.password": canary}, "wrong user name or password"},
		{"PLAIN", keys{"kafka.sasl.password": canary, "kafka.sasl.mechanism": "PLAIN"}, "wrong user name or password"},
		{"JAAS", jaas(`password="` + canary + `";`), "wrong user name or password"},
		{"malformed JAAS", jaas(`password="x" ` + canary + `="`), "kafka.sasl.jaas.config"},
		{"Kafka key as a path", keys{"kafka.ssl.keystore.location": inBase64([]byte(canary))}, "kafka.ssl.keystore.location"},
		{"registry", keys{userInfo: "app:" + canary}, "wrong user name or password"},
		{"registry without a user", keys{userInfo: canary}, "user:password"},
		{"registry URL", inURL(canary), "wrong user name or password"},
		{"malformed registry URL", inURL(canary + "/%"), "schema.registry.url"},
		{"registry token", keys{userInfo: nil, "schema.registry.bearer.auth.token": canary}, "refused the bearer token"},

		{"Cassandra", keys{"auth.password": canary}, "refused the user name or password"},
		{"driver", keys{"auth.password": nil, "datastax-java-driver.advanced.auth-provider.password": canary}, "refused the user name or password"},
		{"unclosed reference", keys{"auth.password": "x${" + canary}, "auth.password"},
		{"misspelt key", keys{"auth.pasword": canary}, "did you mean"},
		{"bundle", keys{"cloud.secureConnectBundle": inBase64([]byte(canary))}, "cloud.secureConnectBundle"},
		{"private key", keys{"ssl.keystore.path": "-----BEGIN PRIVATE KEY-----\n" + canary + "\n-----END PRIVATE KEY-----\n"}, "ssl.keystore.path"},
	}
	for _, key := range append(storePasswords, "ssl.truststore.password", "ssl.keystore.password") {
		cases = append(cases, secretCase{key, keys{key: canary}, key})
	}
	s.run(t, cases)

	tryLogins(t, s.j.with(t, s.right), []loginCase{
		{"unlisted cipher suite", keys{"kafka.ssl.cipher.suites": "TLS_CHACHA20_POLY1305_SHA256"}, []string{"kafka.ssl.cipher.suites does not list"}},
	})

	t.Run("other commands", func(t *testing.T) {
		j := s.j.with(t, s.right)
		s.wantSecrecy(t, cqlflow(t, 0, "dlq", "list", j.file()), ": 0\n")
		s.wantSecrecy(t, cqlflow(t, 0, "dlq", "replay", j.file()), "0 written")
		sample := fmt.Sprintf(`{"topic": %q, "key": "a", "value": "1"}`, j.topics[0])
		s.wantSecrecy(t, startProcess(t, sample, "try", j.file()).wait(0), "INSERT INTO")
	})
}

// A tokenBroker is the secure Pulsar broker, which creates topics and subscriptions on demand.
type tokenBroker struct{ *pulsarBroker }

func newTokenBroker(t testing.TB) broker {
	server := servers.SecurePulsar(t)
	client, err := pulsar.NewClient(pulsar.ClientOptions{
		URL: server.ServiceURL, Authentication: pulsar.NewAuthenticationToken(server.Token), Logger: pulsarlog.DefaultNopLogger(),
	})
	check(t, err)
	t.Cleanup(client.Close)
	return tokenBroker{&pulsarBroker{server: server, client: client}}
}

func (tokenBroker) createTopic(testing.TB, string, int, string) {}

func TestPulsarSinkKeepsSecrets(t *testing.T) {
	server := servers.SecurePulsar(t)
	stores, err := server.PKI.KeyStores()
	check(t, err)
	s := newSecretsTest(t, mode{"pulsar", newTokenBroker, startStandalone})
	maps.Copy(s.j.configs, keys{
		"pulsar.serviceUrl": server.TLSServiceURL, "pulsar.adminUrl": server.TLSAdminURL, "pulsar.tlsTrustStorePath": stores.TrustJKS,
		"pulsar.authPlugin": "org.apache.pulsar.client.impl.auth.AuthenticationToken",
	})
	const params, clientSecret = "pulsar.authParams", canary + "-right"
	maps.Copy(s.right, keys{params: "token:" + server.Token, "pulsar.tlsTrustStorePassword": stores.Password})
	s.secrets = append(s.secrets, server.Token[strings.LastIndexByte(server.Token, '.')+1:])

	issuer := pulsarIssuer(t, clientSecret, server.Token)
	oauth2 := func(credentials string) keys {
		return keys{"pulsar.authPlugin": "oauth2", params: fmt.Sprintf(`{"issuerUrl": %q, "audience": "pulsar", "privateKey": "data:application/json;base64,%s"}`,
			issuer, base64.StdEncoding.EncodeToString([]byte(credentials)))}
	}
	s.run(t, []secretCase{
		{name: "right token"},
		{"right OAuth2", oauth2(`{"client_id": "sink", "client_secret": "` + clientSecret + `"}`), ""},
		{"token", keys{params: "token:" + canary}, "refused the token"},
		{"token over HTTPS", keys{params: "token:" + canary, "pulsar.serviceUrl": server.TLSAdminURL}, "refused the token"},
		{"malformed JSON", keys{params: `{"token": ` + canary + `}`}, params},
		{"OAuth2", oauth2(`{"client_id": "sink", "client_secret": "` + canary + `"}`), "issuer refused"},
		{"malformed OAuth2", oauth2(`{"client_secret": ` + canary), params},
		{"password", keys{"pulsar.authPlugin": "basic", params: "userId:sink,password:" + canary}, "refused the user name or password"},
		{"password in URL", keys{"pulsar.serviceUrl": strings.Replace(server.TLSServiceURL, "//", "//sink:"+canary+"@", 1)}, "pulsar.serviceUrl"},
		{"trust store", keys{"pulsar.tlsTrustStorePassword": canary}, "pulsar.tlsTrustStorePassword"},
		{"key store", keys{"pulsar.tlsKeyStorePath": stores.ClientJKS, "pulsar.tlsKeyStorePassword": canary}, "pulsar.tlsKeyStorePassword"},
	})
	tryLogins(t, s.j.with(t, s.right), []loginCase{
		{"unlisted cipher suite", keys{"pulsar.tlsCiphers": "TLS_CHACHA20_POLY1305_SHA256"}, []string{"pulsar.tlsCiphers does not list"}},
		{"plain text", keys{
			"pulsar.serviceUrl": strings.Replace(server.TLSServiceURL, "+ssl", "", 1), "pulsar.adminUrl": server.AdminURL,
			"pulsar.tlsTrustStorePath": nil, "pulsar.tlsTrustStorePassword": nil,
		}, []string{"expects TLS"}},
	})
}

// A parser likes to quote the place where it fails.
func TestSyntaxErrorsKeepSecrets(t *testing.T) {
	j := newLoginJob(t, onKafka, servers.SharedCassandra(t))
	s := secretsTest{secrets: []string{canary, canary[:8]}}
	node := "contactPoints=" + servers.SharedCassandra(t).Address
	for _, file := range [][2]string{
		{"alias.yaml", "auth.password: *" + canary},
		{"tag.yaml", "auth.password: !!int " + canary},
		{"unclosed.yaml", `auth.password: "` + canary},
		{"colon.yaml", "auth.password: " + canary + ": x"},
		{"bare.json", `{"auth.password": ` + canary + `}`},
		{"escape.properties", `auth.password=\u` + canary},
	} {
		s.wantSecrecy(t, cqlflow(t, 2, "run", saveFile(t, file[0], []byte(file[1])), "--set", node), file[0])
	}
	for _, args := range [][]string{
		{"--set", "auth.password:" + canary},
		{"--set", "auth.password " + canary},
		{"--set", "auth.password:" + canary + "=="},
		{"--auth.password=" + canary},
	} {
		s.wantSecrecy(t, cqlflow(t, 2, slices.Concat([]string{"run", j.file(), "--until-idle", "50ms"}, args)...), "--")
	}
}
