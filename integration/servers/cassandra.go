package servers

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Datacenter is the one datacenter of a Cassandra cluster that the harness starts.
const Datacenter = "datacenter1"

// The releases that cqlflow is tested with, for Options.Version.
const (
	Cassandra40 = "4.0.19"
	Cassandra41 = "4.1.10"
	Cassandra50 = "5.0.9"
)

// Cassandra is one node, with CDC enabled unless its options say otherwise.
type Cassandra struct {
	Server
	// Address is the host:port for CQL clients.
	Address string
	// PKI, Username and Password are set on a secure node. The user is a superuser.
	PKI                *PKI
	Username, Password string

	ip                               string
	nativePort, storagePort, jmxPort int
}

// StartCassandra starts a node and waits until it serves clients. The caller closes it.
func StartCassandra(ctx context.Context, o Options) (*Cassandra, error) {
	c := &Cassandra{ip: cmp.Or(o.IP, localhost), PKI: o.PKI}
	if err := checkLoopback(c.ip); err != nil {
		return nil, err
	}
	if err := pickPorts(c.ip, &c.nativePort, &c.storagePort, &c.jmxPort); err != nil {
		return nil, err
	}
	if seed := o.Seed; seed != nil {
		if seed.Dir == "" {
			return nil, fmt.Errorf("joining %s: %w", seed.Address, errNotOurs)
		}
		if seed.ip == c.ip {
			return nil, fmt.Errorf("the seed is at %s too: give the new node another Options.IP", c.ip)
		}
		c.nativePort, c.storagePort = seed.nativePort, seed.storagePort
	}
	if o.PKI != nil {
		c.Username, c.Password = "cassandra", "cassandra"
	}
	c.Address = hostPort(c.ip, c.nativePort)
	release, err := c.chooseRelease(o)
	if err != nil {
		return nil, err
	}
	if err := c.create(ctx, release, c, o); err != nil {
		return nil, err
	}
	return c, nil
}

// chooseRelease also picks the Java that the release runs on.
func (c *Cassandra) chooseRelease(o Options) (release, error) {
	r := cassandraRelease
	r.version = cmp.Or(o.Version, r.version)
	if !strings.HasPrefix(r.version, "4.") {
		return r, nil
	}
	if o.PKI != nil && strings.HasPrefix(r.version, "4.0.") {
		return r, fmt.Errorf("a secure node needs PEM keys, which Cassandra %s cannot read", r.version)
	}
	home := os.Getenv("JAVA11_HOME")
	c.java = filepath.Join(home, "bin", "java")
	if _, err := exec.LookPath(c.java); home == "" || err != nil {
		return r, fmt.Errorf("set JAVA11_HOME to a JDK 11, which Cassandra %s needs; it is now %q", r.version, home)
	}
	return r, nil
}

// CDCDirectory returns the node's cdc_raw, or "" for a node that the harness did not start.
func (c *Cassandra) CDCDirectory() string {
	if c.Dir == "" {
		return ""
	}
	return filepath.Join(c.Dir, "data", "cdc_raw")
}

// MoveTo stops the node if it is running, and starts it at another loopback address with the same data, host id and
// port numbers. It changes Address, so nothing else may be using c.
func (c *Cassandra) MoveTo(ctx context.Context, ip string) error {
	if err := checkLoopback(ip); err != nil {
		return err
	}
	if err := c.Stop(); err != nil {
		return err
	}
	c.ip, c.Address = ip, hostPort(ip, c.nativePort)
	return c.Start(ctx)
}

// Nodetool runs the real nodetool against the node and returns what it printed.
func (c *Cassandra) Nodetool(args ...string) (string, error) {
	if c.Dir == "" {
		return "", errNotOurs
	}
	cmd := JavaTool(context.Background(), slices.Concat(cassandraFlags, []string{
		"-Duser.home=" + c.Dir, "-cp", classpath(c.lib),
		"org.apache.cassandra.tools.NodeTool", "-h", localhost, "-p", strconv.Itoa(c.jmxPort)}, args)...)
	cmd.Dir = c.Dir
	return Run(cmd)
}

// cassandraConfig spells its keys as 4.0 does, which later releases accept too.
const cassandraConfig = `cluster_name: cqlflow
num_tokens: 4
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
listen_address: %[1]s
rpc_address: %[1]s
native_transport_port: %[2]d
storage_port: %[3]d
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{seeds: "%[4]s"}]
auto_bootstrap: false
auto_snapshot: false
commitlog_sync: periodic
commitlog_sync_period_in_ms: 10000
cdc_enabled: true`

const cassandraSecurity = `authenticator: PasswordAuthenticator
authorizer: CassandraAuthorizer
client_encryption_options:
  enabled: true
  optional: false
  require_client_auth: true
  ssl_context_factory: {class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}
  keystore: %q
  truststore: %q`

const cassandraLogging = `<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d %level %logger{0} %msg%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="console"/></root>
</configuration>`

var cassandraFlags = slices.Concat(
	addOpens("java.base", `java.io java.lang java.lang.module java.lang.reflect java.math java.net java.nio java.util
		java.util.concurrent java.util.concurrent.atomic jdk.internal.loader jdk.internal.math jdk.internal.misc
		jdk.internal.module jdk.internal.ref jdk.internal.reflect jdk.internal.util.jar sun.nio.ch`),
	addOpens("java.sql", "java.sql"),
	addOpens("java.management", "com.sun.jmx.remote.security"),
	addOpens("java.management.rmi", "com.sun.jmx.remote.internal.rmi"),
	addOpens("java.rmi", "sun.rmi.registry sun.rmi.server"),
	addOpens("jdk.management", "com.sun.management.internal"),
	[]string{"-Dlogback.configurationFile=logback.xml"},
)

func (c *Cassandra) prepare(context.Context) ([]string, error) {
	agent, err := findJar(c.lib, "*.jamm-*.jar")
	if err != nil {
		return nil, err
	}
	seed := cmp.Or(c.options.Seed, c)
	sections := []string{fmt.Sprintf(cassandraConfig, c.ip, c.nativePort, c.storagePort, seed.ip)}
	if c.PKI != nil {
		sections = append(sections, fmt.Sprintf(cassandraSecurity, c.PKI.Server.KeyAndCertFile, c.PKI.CAFile))
	}
	err = writeFiles(c.Dir, map[string]string{"cassandra.yaml": c.configFile(sections...), "logback.xml": cassandraLogging})
	config := url.URL{Scheme: "file", Path: filepath.Join(c.Dir, "cassandra.yaml")}
	return slices.Concat(cassandraFlags, []string{
		"-javaagent:" + agent,
		"-Djdk.attach.allowAttachSelf=true",
		"-Dcassandra.config=" + config.String(),
		"-Dcassandra.storagedir=" + filepath.Join(c.Dir, "data"),
		"-Dcassandra.jmx.local.port=" + strconv.Itoa(c.jmxPort),
		"-Dcassandra-foreground=yes",
		"-Dcassandra.skip_wait_for_gossip_to_settle=0",
		"-Dcassandra.superuser_setup_delay_ms=0",
		"-Dcassandra.shutdown_announce_in_ms=200",
		"org.apache.cassandra.service.CassandraDaemon",
	}), err
}

func (c *Cassandra) ready(ctx context.Context) bool {
	if !c.loggedSinceStart("Startup complete") {
		return false
	}
	// A cluster's first node makes the superuser in the background, once.
	if c.PKI != nil && c.options.Seed == nil && !strings.Contains(c.Log(), "Created default superuser") {
		return false
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Address)
	if err != nil {
		return false
	}
	conn.Close()
	return true
}
