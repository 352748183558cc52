package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	python "cqlflow/integration/pyclient"
	"cqlflow/integration/servers"
)

// connectEnvelopes returns, by name, messages that Kafka Connect's own JsonConverter wrote.
func connectEnvelopes(t *testing.T) map[string]string {
	jars, err := servers.KafkaClasspath(t.Context())
	check(t, err)
	printed, err := servers.Run(servers.JavaTool(t.Context(), "-cp", jars, "testdata/ConnectEnvelopes.java"))
	check(t, err)
	envelopes := map[string]string{}
	for line := range strings.Lines(printed) {
		name, envelope, _ := strings.Cut(strings.TrimSpace(line), " ")
		envelopes[name] = envelope
	}
	return envelopes
}

func TestConnectEnvelopes(t *testing.T) {
	servers.SharedKafka(t)
	e := connectEnvelopes(t)
	row := func(id int) string {
		return fmt.Sprintf(`{"id": %d, "at": "2024-02-29 12:30:45.123Z", "clock": "12:30:45.123000000", "day": "2024-02-29", "fee": 0.99, `+
			`"names": {"1": "one"}, "note": null, "place": %s, "price": -1234.50, "prices": [1.25], "ratio": 0.1, "raw": "0xcafe", "stock": {"x": 3}}`, id, place)
	}
	var mapping strings.Builder
	for field := range strings.FieldsSeq("at clock day fee names note place price prices ratio raw stock") {
		fmt.Fprintf(&mapping, ", %s=value.%[1]s", field)
	}
	orders := formatCase{scenario: scenario{
		name: "orders", types: []string{placeType},
		columns: "id int PRIMARY KEY, at timestamp, clock time, day date, fee decimal, names map<int, text>, note text, " +
			"place frozen<place>, price decimal, prices list<decimal>, ratio double, raw blob, stock map<text, smallint>",
		mapping: "id=key" + mapping.String(), codec: map[string]string{"locale": "de_DE", "unit": "SECONDS"},
		messages: []message{
			msg(e["key1"], e["order"]), msg(e["key2"], e["numeric"]), msg(e["key3"], e["nulls"]),
			msg(e["key4"], e["order"]), msg(e["key4"], e["tombstone"]),
		},
		want: []string{row(1), row(2), row(3)},
	}}
	for name, converter := range map[string]string{"named": "org.apache.kafka.connect.json.JsonConverter", "detected": "auto"} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, onKafka, servers.SharedCassandra(t))
			runFormats(t, j.set("key.converter", converter).set("value.converter", converter), []formatCase{orders})
		})
	}
}

const connectJSON = `{
  "name": "$ks",
  "config": {
    "connector.class": "com.datastax.oss.kafka.sink.CassandraSinkConnector",
    "tasks.max": "1",
    "topics": "$topic",
    "contactPoints": "$host",
    "port": $port,
    "loadBalancing.localDc": "datacenter1",
    "key.converter": "org.apache.kafka.connect.converters.IntegerConverter",
    "value.converter": "io.confluent.connect.avro.AvroConverter",
    "value.converter.schema.registry.url": "$registry",
    "value.converter.basic.auth.credentials.source": "USER_INFO",
    "value.converter.basic.auth.user.info": "$login",
    "value.converter.schema.registry.ssl.truststore.location": "$trust",
    "value.converter.schema.registry.ssl.keystore.location": "$identity",
    "topic.$topic.$ks.t.mapping": "id=key, a=value.a",
    "topic.$topic.$ks.t.consistencyLevel": "LOCAL_QUORUM"
  }
}`

const connectProperties = `# As for connect-standalone
name=$ks
connector.class=com.datastax.kafkaconnector.DseSinkConnector
tasks.max=1
topics=$topic
contactPoints=$host
port=$port
auth.provider=None
auth.username=
auth.password=
auth.gssapi.keyTab=
auth.gssapi.principal=
auth.gssapi.service=dse
ssl.provider=None
ssl.hostnameValidation=true
ssl.keystore.path=
ssl.truststore.path=
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
topic.$topic.$ks.t.mapping=id=key, \
    a=value.a
`

// The connector has written the first of three records. Only what a Connect worker's own file says is added.
func TestConnectFileCarriesOn(t *testing.T) {
	for name, c := range map[string]struct {
		text   string
		schema python.Schema
		key    func(id byte) []byte
	}{
		"sink.json":       {connectJSON, python.Avro(oldAvro), func(id byte) []byte { return []byte{0, 0, 0, id} }},
		"sink.properties": {connectProperties, python.Schema{}, func(id byte) []byte { return []byte{'0' + id} }},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, onKafka, servers.SharedCassandra(t))
			topic, group := j.simple("id int PRIMARY KEY, a text", ""), "connect-"+j.name
			sender := withRegistry(t, j)
			sender.values(c.schema, c.key(1), oldRecord, c.key(2), oldRecord, c.key(3), oldRecord)(t, topic)
			kafka, registry := j.broker.(*kafkaBroker), sender.registry
			var offsets kadm.Offsets
			offsets.AddOffset(topic, 0, 1, -1)
			check(t, kafka.admin.CommitAllOffsets(t.Context(), group, offsets))

			text := strings.NewReplacer(
				"$topic", topic, "$host", fmt.Sprint(j.configs["contactPoints"]), "$port", fmt.Sprint(j.configs["port"]),
				"$registry", registry.URL, "$login", registry.Username+":"+registry.Password,
				"$trust", registry.CAFile, "$identity", servers.SharedPKI(t).Client.KeyAndCertFile,
			).Replace(j.expand(c.text))
			cqlflow(t, 0, "run", saveFile(t, name, []byte(text)), "--until-idle", "200ms",
				"--set", "kafka.bootstrap.servers="+kafka.address, "--set", "http.address=off")
			j.wantRows(t, "* FROM $ks.t", `{"id": 2, "a": "old"}`, `{"id": 3, "a": "old"}`)
			if left := j.backlog(t, topic, group); left != 0 {
				t.Errorf("the connector's group has %d records left", left)
			}
		})
	}
}

func saveFile(t testing.TB, name string, content []byte) (path string) {
	path = filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}
