package check

import (
	"slices"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/mapping"
	"cqlflow/runtime/config"
)

func oddTable() *cql.Table {
	table := &cql.Table{Keyspace: "null", Name: "Orders"}
	for _, name := range []string{"id", "Total", "two words", `say "hi"`, "it's", "a.b", "a,b=c", "__ttl", "${HOME}", "x: #y", "line\nbreak", "größe", "1st", "in"} {
		table.Columns = append(table.Columns, cql.Column{Name: name, Type: &cql.Type{Kind: cql.Text}})
	}
	table.Columns[0].Role = cql.PartitionKey
	return table
}

func load(t *testing.T, file string, environ ...string) *config.Config {
	t.Helper()
	cfg, problems := config.Parse("first.yaml", []byte(file), config.Options{Environ: environ})
	if len(problems) > 0 {
		t.Fatalf("%v in:\n%s", problems, file)
	}
	return cfg
}

func TestBothMappingsOfAStarterFillEveryColumn(t *testing.T) {
	table := oddTable()
	auto := (&Starter{Name: "n", Topic: "a.b", Table: table}).Sink()
	listed := strings.NewReplacer("mapping: auto", "", "# mapping:", "mapping:", "#   - ", "  - ").Replace(auto)
	const value = `{"id": "id", "Total": "Total", "two words": "two words", "say \"hi\"": "say \"hi\"", "it's": "it's", "a.b": "a.b", "a,b=c": "a,b=c",
		"__ttl": "__ttl", "${HOME}": "${HOME}", "x: #y": "x: #y", "line\nbreak": "line\nbreak", "größe": "größe", "1st": "1st", "in": "in"}`
	for _, file := range []string{auto, listed} {
		target := load(t, file).Sink.Topics["a.b"][0]
		plan, problems := mapping.Compile(target.Spec, table, nil)
		if len(problems) > 0 || target.Keyspace != "null" || target.Table != "Orders" {
			t.Fatalf("%v for %s.%s in:\n%s", problems, target.Keyspace, target.Table, file)
		}
		var row mapping.Row
		if err := plan.Apply(&mapping.Message{Value: codec.Payload{Data: []byte(value)}}, &row); err != nil {
			t.Fatal(err)
		}
		for i, column := range table.Columns {
			if got := string(row.Cells[i].Data); got != column.Name {
				t.Errorf("%q got %q", column.Name, got)
			}
		}
	}
}

func TestStarterKeepsOverridesButNoSecret(t *testing.T) {
	o := config.Options{
		Sets: []string{"name=mine", "contactPoints=a,b:9", "auth.username=it's me", "kafka.bootstrap.servers=[::1]:9", "cdc.format=avro",
			"schema.registry.url=http://user:hunter2@registry", "kafka.security.protocol=SASL_PLAINTEXT", "kafka.sasl.mechanism=PLAIN",
			"kafka.sasl.username=k", "kafka.sasl.password=${KAFKA}", "cdc.stateDirectory=/state dir", "topic.t.null.Orders.content=change"},
		Environ: []string{"CQLFLOW_CFG_AUTH_PASSWORD=hunter2", "CQLFLOW_CFG_COMPRESSION=lz4"},
	}
	file := (&Starter{Name: "n", Topic: "t", Table: oddTable(), Directory: "/cdc_raw", StateDirectory: "/state", Overrides: config.Overrides(o, true)}).Source()
	if strings.Contains(file, "hunter2") {
		t.Fatalf("a secret is in:\n%s", file)
	}
	cfg := load(t, file, "CQLFLOW_CFG_AUTH_PASSWORD=p", "CQLFLOW_CFG_SCHEMA_REGISTRY_URL=http://registry", "KAFKA=q")
	got := []string{cfg.Name, strings.Join(cfg.Cassandra.ContactPoints, " "), cfg.Cassandra.Username, cfg.Cassandra.Compression, cfg.Kafka.Producer.Brokers[0],
		string(cfg.Kafka.Producer.Password), cfg.Source.Directory, cfg.Source.StateDirectory, cfg.Source.Named[0].Format, cfg.Source.Named[0].Content}
	if want := []string{"mine", "a:9042 b:9", "it's me", "lz4", "[::1]:9", "q", "/cdc_raw", "/state dir", "avro", "change"}; !slices.Equal(got, want) {
		t.Errorf("got %q from:\n%s", got, file)
	}
}
