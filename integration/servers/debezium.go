package servers

import (
	"context"
	_ "embed" // for the Maven file
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// DebeziumVersion is the release of Debezium's Cassandra connector that the benchmarks compare with.
const DebeziumVersion = "3.4.1.Final"

//go:embed maven/debezium.pom
var debeziumPOM string

// silentJetty goes before Jetty on the classpath, as Debezium's status page would listen on every interface.
const silentJetty = `package org.eclipse.jetty.server;
public class Server {
  public Server(int port) {}
  public void setHandler(Handler handler) {}
  public void start() {}
  public void stop() {}
  public static String getVersion() { return ""; }
}`

const debeziumConfig = `cassandra.config=%[1]s/cassandra.yaml
cassandra.driver.config.file=%[2]s/driver.conf
commit.log.relocation.dir=%[2]s/relocated
offset.backing.store.dir=%[2]s/offsets
kafka.producer.bootstrap.servers=%[3]s
`

const debeziumDriverConfig = `datastax-java-driver.basic {
  contact-points = [%q]
  request.timeout = 60s
  load-balancing-policy.local-datacenter = %s
}`

// DebeziumCommand returns the command that runs the connector, standalone, with further lines of properties. It works
// in dir, and reads and deletes the segments in dir/cdc_raw: it touches none of the node's data.
func DebeziumCommand(ctx context.Context, dir string, node *Cassandra, kafkaAddress string, properties ...string) (*exec.Cmd, error) {
	if node.Dir == "" {
		return nil, errNotOurs
	}
	lib, err := release{name: "debezium", version: DebeziumVersion, pom: debeziumPOM}.jars(ctx)
	if err != nil {
		return nil, err
	}
	stub, err := Cached(ctx, filepath.Base(lib)+"-jetty", func(classes string) error {
		if err := writeFiles(classes, map[string]string{"Server.java": silentJetty}); err != nil {
			return err
		}
		_, err := Run(exec.CommandContext(ctx, "javac", "-proc:none", "-cp", classpath(lib), "-d", classes, filepath.Join(classes, "Server.java")))
		return err
	})
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("java", slices.Concat(cassandraFlags, []string{
		"-Xmx1g", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + dir, "-Dcassandra.storagedir=" + dir,
		"-cp", stub + ":" + classpath(lib), "io.debezium.connector.cassandra.CassandraConnectorTask", "debezium.properties"})...)
	cmd.Dir = dir
	return cmd, writeFiles(dir, map[string]string{
		"debezium.properties": fmt.Sprintf(debeziumConfig, node.Dir, dir, kafkaAddress) + strings.Join(properties, "\n") + "\n",
		"driver.conf":         fmt.Sprintf(debeziumDriverConfig, node.Address, Datacenter),
		"logback.xml":         cassandraLogging,
	})
}
