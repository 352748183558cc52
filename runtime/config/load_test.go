package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

func TestDefaults(t *testing.T) {
	c, problems := Parse("/etc/my.sink.yaml", []byte(table), Options{})
	wantProblems(t, problems)
	equal(t, []any{c.Name, c.Inputs, c.HTTP, c.Log}, []any{"my.sink", []string{"t"}, HTTP{Address: "127.0.0.1:9640"}, Log{}})
	equal(t, c.Cassandra, Cassandra{
		ContactPoints: []string{"127.0.0.1:9042"}, Compression: "none", ConnectionsPerNode: 1,
		RequestTimeout: 30 * time.Second, ConnectTimeout: 5 * time.Second, SerialConsistency: "SERIAL",
	})
	equal(t, *c.Pulsar, Pulsar{
		ServiceURL: "pulsar://127.0.0.1:6650", AdminURL: "http://127.0.0.1:8080",
		OperationTimeout: 30 * time.Second, ConnectionTimeout: 10 * time.Second, KeepAliveInterval: 30 * time.Second,
		Subscription: "public/default/my.sink", SubscriptionType: "Failover",
		Guarantee: "ATLEAST_ONCE", NackDelay: time.Minute, DiscoveryInterval: 5 * time.Second,
	})
	equal(t, c.Sink, sink.Settings{
		Topics: map[string][]sink.Target{"t": {{Key: "topic.t.ks.tb", Consistency: "LOCAL_ONE", Spec: mapping.Spec{
			Keyspace: "ks", Table: "tb", Mapping: "id=key", TTL: -1, TTLUnit: time.Second, TimestampUnit: time.Microsecond,
			NullToUnset: true, DeletesEnabled: true, Formats: c.Sink.Topics["t"][0].Formats,
		}}}},
		MaxConcurrentRequests: 500, MaxBatchStatements: 32, MaxBufferedBytes: 12 << 20, MaxErrorRate: 0.9,
		Retry: functions.Retry{InitialInterval: time.Second, MaxInterval: 30 * time.Second, MaxRetries: -1},
	})
}

func TestValues(t *testing.T) {
	type getter = func(*Config) any
	points := func(c *Config) any { return strings.Join(c.Cassandra.ContactPoints, " ") }
	password := func(c *Config) any { return string(c.Cassandra.Password) }
	timeout := func(c *Config) any { return c.Cassandra.RequestTimeout }
	buffer := func(c *Config) any { return c.Sink.MaxBufferedBytes }
	inputs := func(c *Config) any { return strings.Join(c.Inputs, " ") + "|" + c.TopicsPattern }
	first := func(c *Config) sink.Target { return c.Sink.Topics["t"][0] }
	const user = "auth.username: u\nauth.password: "
	for _, c := range []struct {
		text string
		get  getter
		want any
	}{
		{"contactPoints: [a, 'b:1']\nport: 9142.0", points, "a:9142 b:1"},
		{`contactPoints: '["a", b,]'`, points, "a:9042 b:9042"},
		{"contactPoints: '[::1],[::2]:7, ::3, [::4]'", points, "[::1]:9042 [::2]:7 [::3]:9042 [::4]:9042"},
		{"CONFIGS: {ContactPoints: a}", points, "a:9042"},
		{driver + "basic.contact-points: a:1,b:2", points, "a:1 b:2"},
		{user + "0123", password, "0123"},
		{user + "1e3", password, "1e3"},
		{user + "no", password, "no"},
		{driverAuth + ": {class: PlainTextAuthProvider, username: u, password: p}", password, "p"},
		{"queryExecutionTimeout: 5", timeout, 5 * time.Second},
		{driver + "basic.request.timeout: 1.5 seconds", timeout, 1500 * time.Millisecond},
		{driver + "basic.request.timeout: 250", timeout, 250 * time.Millisecond},
		{driver + "basic.request.consistency: quorum", func(c *Config) any { return first(c).Consistency }, "QUORUM"},
		{"route: {keyspace: k, mapping: mirror}", func(c *Config) any { return c.Sink.Route.Consistency }, "LOCAL_QUORUM"},
		{"route: {keyspace: k, mapping: mirror, consistencyLevel: one}", func(c *Config) any { return c.Sink.Route.Consistency }, "ONE"},
		{"maxBufferedBytes: 1.5 MiB", buffer, 3 << 19},
		{"maxBufferedBytes: 16MB", buffer, 16_000_000},
		{"maxErrorRate: 25 %", func(c *Config) any { return c.Sink.MaxErrorRate }, 0.25},
		{"ignoreErrors: TRUE", func(c *Config) any { return c.Sink.IgnoreErrors }, sink.IgnoreDriver},
		{"writeTime: Publish\nverbose: Yes", func(c *Config) any { return c.Sink.UsePublishTime && c.Sink.Verbose }, true},
		{"retry: {initialInterval: 1m30s, maxRetries: 3}", func(c *Config) any { return c.Sink.Retry },
			functions.Retry{InitialInterval: 90 * time.Second, MaxInterval: 90 * time.Second, MaxRetries: 3}},
		{"http.address: OFF", func(c *Config) any { return c.HTTP.Address }, ""},
		{"http.address: :0", func(c *Config) any { return c.HTTP }, HTTP{":0", true}},
		{"log: {format: JSON, level: warning}", func(c *Config) any { return c.Log }, Log{true, slog.LevelWarn}},
		{"name: a\nconfigs.name: b", func(c *Config) any { return c.Name }, "a"},
		{"topic.t.ks.a.mapping: [id=key, v=value.v]", func(c *Config) any { return first(c).Mapping }, "id=key, v=value.v"},
		{"topic.t.ks.a.mapping: '[id=key, v=value.v]'", func(c *Config) any { return first(c).Mapping }, "id=key, v=value.v"},
		{`Topic.t.Ks."Tb".MAPPING: id=key`, func(c *Config) any { return first(c).Key }, "topic.t.Ks.Tb"},
		{"topic.t.ks.codec.mapping: id=key", func(c *Config) any { return first(c).Table }, "codec"},
		{"x-all: &all {ttl: 2, ttlTimeUnit: days}\ntopic.t.ks.tb: {<<: *all, ttl: 3}",
			func(c *Config) any { return time.Duration(first(c).TTL) * first(c).TTLUnit }, 72 * time.Hour},
		{"topic.t.codec: {timeZone: Europe/Paris, unit: seconds}",
			func(c *Config) any { return fmt.Sprint(first(c).Formats.Zone, first(c).Formats.Unit) }, "Europe/Paris 1s"},
		{"route: {keyspace: k, topicPrefix: a., tablePrefix: b_, ttl: 7}", func(c *Config) any {
			r := c.Sink.Route
			return []any{r.Keyspace, r.TopicPrefix, r.TablePrefix, r.Mapping, r.TTL, r.Key}
		}, []any{"k", "a.", "b_", "auto", int64(7), "route"}},
		{"topic.a.b-partition-key.ks.tb.mapping: id=key", inputs, "a.b-partition-key t|"},
		{"inputs: [persistent://a/b/t, a/b/t]\ntopics: t\ndeadLetterTopic: t", inputs, "persistent://a/b/t|"},
		{"inputs: [t-partition-0, t-partition-1]", inputs, "t-partition-0 t-partition-1|"},
		{"topicsPattern: t.*\ntopics: t", inputs, "|t.*"},
		{"inputSpecs: {a/b/t: {}}", inputs, "a/b/t|"},
		{"inputSpecs: {a/b/t.*: {regexPattern: true, schemaProperties: {}, serdeClassName: null}}", inputs, "|a/b/t.*"},
		{"topicToSchemaType: {a/b/t: AVRO}", inputs, "a/b/t|"},
		{"inputSpecs.t.receiverQueueSize: 9", func(c *Config) any { return c.Pulsar.ReceiverQueueSize }, 9},
		{"tenant: a\nnamespace: b\nretainKeyOrdering: true\nsourceSubscriptionPosition: latest",
			func(c *Config) any {
				return []any{c.Pulsar.Subscription, c.Pulsar.SubscriptionType, c.Pulsar.StartAtLatest}
			}, []any{"a/b/f", "Key_Shared", true}},
	} {
		t.Run(c.text, func(t *testing.T) { equal(t, c.get(clean(t, c.text+table, Options{})), c.want) })
	}
}

func TestPrecedence(t *testing.T) {
	text := "auth: {username: u, password: '${UNSET}'}\nloadBalancing.localDc: file\nport: 1" + table
	o := Options{Secrets: map[string]string{"auth.password": "${secret}"}}
	equal(t, clean(t, text, o).Cassandra.Password, Secret("${secret}"))
	o.Environ = []string{
		"CQLFLOW_CFG_AUTH_PASSWORD=env", "CQLFLOW_CFG_LOAD_BALANCING_LOCAL_DC=env", "CQLFLOW_PORT=tcp://10.0.0.1:9640",
		"CQLFLOW_CFG_TOPIC_T_KS_TB_TTL=9", "CQLFLOW_CFG_TOPIC_T_CODEC_UNIT=SECONDS", "CQLFLOW_CFG_KAFKA_BOOTSTRAP_SERVERS=k",
	}
	o.Sets = []string{"auth.password=first", "configs.auth.password=a=b", "port="}
	c := clean(t, text, o)
	target := c.Sink.Topics["t"][0]
	equal(t, []any{c.Cassandra.Password, c.Cassandra.LocalDC, c.Cassandra.ContactPoints[0], target.TTL, target.Formats.Unit, c.Kafka.Admin.Brokers[0]},
		[]any{Secret("a=b"), "env", "127.0.0.1:9042", int64(9), time.Second, "k:9092"})
}

func TestBadOverrides(t *testing.T) {
	_, problems := Parse("f.yaml", []byte("topic.t.ks.TB.mapping: id=key"+table), Options{
		Sets: []string{canary, "port=x"},
		Environ: []string{
			"CQLFLOW_CFG_AUTH_PASWORD=" + canary, "CQLFLOW_CFG_CONTACT_POINT=a", "CQLFLOW_CFG_TOPIC_OTHER_FILE_KS_TABLE_TTL=1",
			"CQLFLOW_CFG_TOPIC_T_KS_TB_TTL=1", "CQLFLOW_CFG_TOPIC_T_KS_TB_TTTL=1",
		},
	})
	wantProblems(t, problems, "--set: number 1 is not", "$CQLFLOW_CFG_AUTH_PASWORD: matches no key…CQLFLOW_CFG_AUTH_PASSWORD?",
		"$CQLFLOW_CFG_CONTACT_POINT: warning: …CQLFLOW_CFG_CONTACT_POINTS?", "$CQLFLOW_CFG_TOPIC_OTHER_FILE_KS_TABLE_TTL: warning: ",
		"$CQLFLOW_CFG_TOPIC_T_KS_TB_TTL: could mean", "$CQLFLOW_CFG_TOPIC_T_KS_TB_TTTL: matches no key", "--set: port: ")
}

func TestReferences(t *testing.T) {
	whole, properties := writeFile(t, "a:b", []byte("\ufeffp${A}\r\n")), writeFile(t, "p", []byte("k = v\n"))
	o := Options{Environ: []string{"A=a", "EMPTY=", "REF=${A}"}}
	for text, want := range map[string]string{
		"${A}-${env:A}": "a-a", "x${EMPTY}": "x", "${EMPTY:-d}${B:-${A}}${A:-d}": "daa", "$${A}$A$$": "${A}$A$$", "${REF}": "${A}",
		"${file:" + whole + "}": "p${A}", "${file:" + properties + ":k}": "v",
	} {
		equal(t, clean(t, "name: '"+text+"'"+table, o).Name, want)
	}
	for text, want := range map[string]string{
		"${B}": "B is not set", "${vault:a:b}": "none of", "${file:/no/such}": `"/no/such"`, "${file:" + properties + ":j}": `no property "j"`,
		strings.Repeat("${B:-", 20) + strings.Repeat("}", 20): "nest",
	} {
		_, problems := Parse("f.yaml", []byte("name: '"+text+"'"+table), o)
		wantProblems(t, problems, "1: name: …"+want)
	}
}

func TestHosted(t *testing.T) {
	text := "auth: {username: u, password: Canary7x}\nkafka.bootstrap.servers: ${UNSET}\npulsar.authPlugin: token\ntimeoutMs: 5\nsecrets: {a: b}"
	c, problems := Parse("f.yaml", []byte(text+table), Options{Hosted: true})
	wantProblems(t, problems, "1: warning: auth.password: …secrets", "2: warning: …under Pulsar IO", "3: warning: …under Pulsar IO")
	equal(t, []any{c.Kafka == nil, c.Pulsar.SubscriptionType, c.Pulsar.StartAtLatest}, []any{true, "Shared", true})
	c = clean(t, "auth.username: u\nretainOrdering: true"+table, Options{Hosted: true, Secrets: map[string]string{"auth.password": "p"}})
	equal(t, []any{c.Cassandra.Password, c.Pulsar.SubscriptionType}, []any{Secret("p"), "Failover"})
}

func TestOffline(t *testing.T) {
	c, problems := Load("../../configs/secure.yaml", Options{Offline: true})
	wantProblems(t, problems)
	equal(t, []any{c.CanReachCassandra(), c.Kafka != nil, len(c.Sink.Topics)}, []any{false, true, 1})
	_, problems = Parse("f.yaml", []byte("topic.t.ks.tb.ttl: ${TTL}"+table), Options{Offline: true})
	wantProblems(t, problems, "1: …TTL is not set")
}

func TestDataStaxFilesLoad(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/datastax.*")) {
		c, problems := Load(path, Options{})
		if problems.Fatal() {
			t.Fatalf("%q", problems)
		}
		for _, p := range problems {
			if !strings.HasPrefix(p.Message, "has no effect here") {
				t.Errorf("unexpected warning: %s", p)
			}
		}
		target := c.Sink.Topics["readings"][0]
		equal(t, []any{c.Inputs, c.Cassandra.TLS == nil, c.Cassandra.Username, target.Table, target.TTL, c.Kafka != nil},
			[]any{[]string{"readings"}, true, "", "by_sensor", int64(-1), strings.HasSuffix(path, ".json")})
	}
}

func TestExamplesLoad(t *testing.T) {
	secrets := filepath.Dir(writeFile(t, "ca.pem", newAuthority().pem()))
	check(t, os.WriteFile(filepath.Join(secrets, "cassandra-password"), []byte("p\n"), 0o600))
	for _, file := range must(os.ReadDir("../../configs")) {
		if extension := filepath.Ext(file.Name()); extension != ".cql" && extension != ".jsonl" && file.Name() != "schema.json" {
			_, problems := Load("../../configs/"+file.Name(), Options{Environ: []string{"SECRETS=" + secrets, "KAFKA_PASSWORD=p"}})
			wantProblems(t, problems)
		}
	}
}

// Whatever keys are combined, loading ends without a panic and shows no secret.
func TestAnyCombinationOfKeys(t *testing.T) {
	fill := strings.NewReplacer("<topic>", "t", "<keyspace>", "ks", "<table>", "tb", ".*", "")
	values := []string{"", "1", "true", "x", "JDK", "SASL_SSL", "PLAIN", "tls", "token", "oauth2", "https://h", "pulsar+ssl://h", "${U}", "[]", "base64:", "://"}
	rapid.Check(t, func(t *rapid.T) {
		var o Options
		for range 60 {
			s := index().spellings[rapid.IntRange(0, len(index().spellings)-1).Draw(t, "key")]
			value := rapid.SampledFrom(append(values[:len(values):len(values)], s.choices...)).Draw(t, "value")
			if s.secret && s.kind != kindFile {
				value += canary
			}
			o.Sets = append(o.Sets, fill.Replace(s.written)+"="+value)
		}
		o.Hosted, o.Offline = rapid.Bool().Draw(t, "hosted"), rapid.Bool().Draw(t, "offline")
		c, problems := Parse("f.yaml", []byte(rapid.SampledFrom([]string{"", "cdc:"}).Draw(t, "direction")+table), o)
		if (c.Kafka == nil) == (c.Pulsar == nil) || strings.Contains(fmt.Sprint(problems), canary) {
			t.Fatalf("Kafka %v, Pulsar %v, problems %q", c.Kafka, c.Pulsar, problems)
		}
	})
}
