package main

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"cqlflow/integration/servers"
)

// configs are the settings that cqlflow and the DataStax sinks have in common.
func (j *sinkJob) configs(own map[string]string) map[string]string {
	host, port, _ := net.SplitHostPort(j.tables.node.Address)
	configs := map[string]string{"contactPoints": host, "port": port, "loadBalancing.localDc": servers.Datacenter,
		"topics": strings.Join(j.topics.names, ",")}
	for i, topic := range j.topics.names {
		configs["topic."+topic+"."+j.tables.names[i]+".mapping"] = j.tables.data.mapping()
	}
	maps.Copy(configs, own)
	maps.Copy(configs, j.settings)
	return configs
}

func launchStandalone(_ context.Context, j *sinkJob) (*process, error) {
	file := map[string]any{"name": j.topics.group}
	own := map[string]string{"http.address": "127.0.0.1:0"}
	if j.topics.broker == onPulsar {
		file["sourceSubscriptionName"], own["pulsar.serviceUrl"] = j.topics.group, j.topics.address
	} else {
		own["kafka.bootstrap.servers"] = j.topics.address
	}
	if j.topics.registry != "" {
		own["schema.registry.url"] = j.topics.registry
	}
	file["configs"] = j.configs(own)
	text, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return nil, err
	}
	return j.tables.l.cqlflow("run", string(text))
}

// sinkJVM has the collector that costs least CPU.
var sinkJVM = []string{"-Xms256m", "-Xmx1g", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"}

// launchArchive runs a NAR with the program behind `pulsar-admin sinks localrun`, on Pulsar's default subscription type.
func launchArchive(ctx context.Context, j *sinkJob, name, archive string, own map[string]string) (*process, error) {
	l := j.tables.l
	server, err := l.pulsar(ctx)
	if err != nil {
		return nil, err
	}
	if server.Dir == "" {
		return nil, errors.New("with CQLFLOW_TEST_PULSAR, set CQLFLOW_TEST_PULSAR_DIR to the folder that holds its bin")
	}
	if archive, err = filepath.Abs(archive); err != nil {
		return nil, err
	}
	config, err := json.Marshal(map[string]any{
		"tenant": "public", "namespace": "default", "name": j.topics.group, "archive": archive, "parallelism": 1,
		"inputs": j.topics.names, "sourceSubscriptionName": j.topics.group, "sourceSubscriptionPosition": "Earliest",
		"processingGuarantees": "ATLEAST_ONCE", "autoAck": false, "configs": j.configs(own),
	})
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(server.Dir, "bin", "function-localrunner"),
		"--sinkConfig", string(config), "--brokerServiceUrl", server.ServiceURL, "--runtime", "THREAD")
	cmd.Dir = l.dir
	cmd.Env = append(os.Environ(), "JDK_JAVA_OPTIONS="+strings.Join(sinkJVM, " ")+" -Djava.io.tmpdir="+l.dir)
	return l.start(name, cmd)
}

func launchHosted(ctx context.Context, j *sinkJob) (*process, error) {
	l := j.tables.l
	classpath, err := servers.PulsarClasspath(ctx)
	if err != nil {
		return nil, err
	}
	archive := filepath.Join(l.dir, l.unique("cqlflow")+".nar")
	_, err = servers.Run(exec.CommandContext(ctx, "go", "run", "-trimpath", "./runtime/pulsario/shim", "-classpath", classpath, "-o", archive,
		"linux-"+runtime.GOARCH+"="+l.binary))
	if err != nil {
		return nil, fmt.Errorf("building the NAR: %w", err)
	}
	return launchArchive(ctx, j, hostedSink, archive, nil)
}

// The contenders' names.
const (
	hostedSink = "cqlflow under Pulsar IO"
	peerSink   = "DataStax sink"
	bareDriver = "bare gocql"
)

// peerLauncher starts the DataStax sink for a broker, or says why it cannot.
func peerLauncher(broker string) (launch sinkLauncher, notRun string) {
	variable := map[string]string{onKafka: "PEER_KAFKA_SINK", onPulsar: "PEER_NAR"}[broker]
	path := os.Getenv(variable)
	if path == "" {
		return nil, variable + " is not set"
	}
	return func(ctx context.Context, j *sinkJob) (*process, error) {
		if broker == onKafka {
			return launchConnect(ctx, j, path)
		}
		// With its default timer, the end of a backlog would wait for up to a second.
		return launchArchive(ctx, j, peerSink, path, map[string]string{"batchSize": "3000", "batchFlushTimeoutMs": "100", "jmx": "false"})
	}, ""
}

const (
	peerConnector   = "com.datastax.oss.kafka.sink.CassandraSinkConnector"
	stringConverter = "org.apache.kafka.connect.storage.StringConverter"

	// Confluent's converter is not on Maven Central. Apicurio's reads the same framing.
	avroConverter        = "io.apicurio.registry.utils.converter.AvroConverter"
	avroConverterVersion = "2.6.8.Final"
	avroConverterPOM     = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>cqlflow.integration</groupId><artifactId>converter</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>io.apicurio</groupId><artifactId>apicurio-registry-utils-converter</artifactId><version>${server.version}</version>
      <exclusions><exclusion><groupId>org.apache.kafka</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>`
)

// launchConnect runs a standalone Kafka Connect worker. JSON reaches the sink as text, which spares it a conversion.
func launchConnect(ctx context.Context, j *sinkJob, sinkJars string) (*process, error) {
	l := j.tables.l
	plugins := filepath.Join(l.dir, l.unique("plugins"))
	if err := connectPlugin(filepath.Join(plugins, "sink"), sinkJars, "org.apache.kafka.connect.sink.SinkConnector", peerConnector); err != nil {
		return nil, err
	}
	worker := map[string]string{
		"bootstrap.servers": j.topics.address, "listeners": "http://127.0.0.1:0", "plugin.path": plugins, "plugin.discovery": "service_load",
		"offset.storage.file.filename": filepath.Join(plugins, "offsets"), "key.converter": stringConverter, "value.converter": stringConverter,
		"consumer.max.poll.records": "3000", "consumer.max.partition.fetch.bytes": "4194304",
	}
	if j.topics.format == asAvro {
		jars, err := servers.Jars(ctx, "avro-converter", avroConverterVersion, avroConverterPOM)
		if err == nil {
			err = connectPlugin(filepath.Join(plugins, "avro"), jars, "org.apache.kafka.connect.storage.Converter", avroConverter)
		}
		if err != nil {
			return nil, err
		}
		worker["value.converter"] = avroConverter
		for key, value := range map[string]string{"url": j.topics.registry, "as-confluent": "true", "headers.enabled": "false"} {
			worker["value.converter.apicurio.registry."+key] = value
		}
	}
	connector := j.configs(map[string]string{"name": j.topics.group, "connector.class": peerConnector, "tasks.max": "1", "jmx": "false"})
	classpath, err := servers.KafkaClasspath(ctx)
	workerFile, workerErr := l.writeFile(".properties", connectProperties(worker))
	connectorFile, connectorErr := l.writeFile(".properties", connectProperties(connector))
	if err := errors.Join(err, workerErr, connectorErr); err != nil {
		return nil, err
	}
	return l.start(peerSink, exec.Command("java", slices.Concat(sinkJVM, []string{"-Djava.io.tmpdir=" + l.dir, "-cp", classpath,
		"org.apache.kafka.connect.cli.ConnectStandalone", workerFile, connectorFile})...))
}

func connectProperties(settings map[string]string) string {
	var text strings.Builder
	for key, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", key, value)
	}
	return text.String()
}

// connectPlugin links a jar, or a directory's jars, into dir. It adds a manifest that names the plugin's class, so that
// the worker starts without searching for it.
func connectPlugin(dir, from, service, class string) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	jars, _ := filepath.Glob(filepath.Join(from, "*.jar"))
	if info, err := os.Stat(from); err != nil {
		return err
	} else if !info.IsDir() {
		jars = []string{from}
	}
	err = os.MkdirAll(dir, 0o755)
	for _, jar := range jars {
		err = errors.Join(err, os.Symlink(jar, filepath.Join(dir, filepath.Base(jar))))
	}
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "manifest.jar"))
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	entry, err := archive.Create("META-INF/services/" + service)
	if err == nil {
		_, err = fmt.Fprintln(entry, class)
	}
	return errors.Join(err, archive.Close(), file.Close())
}
