package servers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Kafka is a cluster of one KRaft node. It creates topics on demand, with one partition.
type Kafka struct {
	Server
	// Address is the host:port of the plain-text listener, which a secure broker keeps for setting tests up.
	Address string

	// The rest is set on a secure broker.

	// TLSAddress demands a client certificate.
	TLSAddress string
	// SASLAddress and SASLTLSAddress demand Username and Password, by PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
	SASLAddress, SASLTLSAddress string
	Username, Password          string
	PKI                         *PKI

	controllerAddress, proxiedAddress string
}

// StartKafka starts a broker and waits until it serves clients. The caller closes it.
func StartKafka(ctx context.Context, o Options) (*Kafka, error) {
	var plain, controller, tls, sasl, saslTLS, proxied int
	if err := pickPorts(localhost, &plain, &controller, &tls, &sasl, &saslTLS, &proxied); err != nil {
		return nil, err
	}
	k := &Kafka{Address: hostPort(localhost, plain), controllerAddress: hostPort(localhost, controller), PKI: o.PKI}
	if o.PKI != nil {
		k.TLSAddress = hostPort(localhost, tls)
		k.SASLAddress, k.SASLTLSAddress = hostPort(localhost, sasl), hostPort(localhost, saslTLS)
		k.Username, k.Password = "app", "canary-kafka-7f3a91"
	}
	if o.Proxy != nil {
		k.proxiedAddress = hostPort(localhost, proxied)
		if err := o.Proxy.SetTarget(k.proxiedAddress); err != nil {
			return nil, err
		}
	}
	if err := k.create(ctx, kafkaRelease, k, o); err != nil {
		return nil, err
	}
	return k, nil
}

const kafkaConfig = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[2]s
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
log.dirs=data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=8388608`

const kafkaProxied = `listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s,PROXIED://%[3]s
advertised.listeners=PLAINTEXT://%[1]s,PROXIED://%[4]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,PROXIED:PLAINTEXT`

const kafkaSecurity = `listeners=PLAINTEXT://%s,CONTROLLER://%s,SSL://%s,SASL_PLAINTEXT://%s,SASL_SSL://%s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=%s
ssl.truststore.type=PEM
ssl.truststore.location=%s
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512`

const kafkaLogins = `listener.name.%[1]s.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%[2]s=%[3]q;
listener.name.%[1]s.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.%[1]s.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;`

func (k *Kafka) prepare(ctx context.Context) ([]string, error) {
	sections := []string{fmt.Sprintf(kafkaConfig, k.Address, k.controllerAddress)}
	if proxy := k.options.Proxy; proxy != nil {
		sections = append(sections, fmt.Sprintf(kafkaProxied, k.Address, k.controllerAddress, k.proxiedAddress, proxy.Address))
	}
	if k.PKI != nil {
		sections = append(sections,
			fmt.Sprintf(kafkaSecurity, k.Address, k.controllerAddress, k.TLSAddress, k.SASLAddress, k.SASLTLSAddress,
				k.PKI.Server.KeyAndCertFile, k.PKI.CAFile),
			fmt.Sprintf(kafkaLogins, "sasl_plaintext", k.Username, k.Password),
			fmt.Sprintf(kafkaLogins, "sasl_ssl", k.Username, k.Password))
	}
	if err := writeFiles(k.Dir, map[string]string{"server.properties": k.configFile(sections...)}); err != nil {
		return nil, err
	}
	return []string{"kafka.Kafka", "server.properties"}, k.formatOnce(ctx)
}

// formatOnce makes the metadata log, which is also where SCRAM users live.
func (k *Kafka) formatOnce(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(k.Dir, "data", "meta.properties")); err == nil {
		return nil
	}
	const clusterID = "Y3FsZmxvdy10ZXN0LTAwMQ" // any 16 bytes, in base64
	cmd := JavaTool(ctx, "-cp", classpath(k.lib), "kafka.tools.StorageTool", "format", "-t", clusterID, "-c", "server.properties")
	cmd.Dir = k.Dir
	if k.PKI != nil {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			cmd.Args = append(cmd.Args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, k.Username, k.Password))
		}
	}
	_, err := Run(cmd)
	return err
}

func (k *Kafka) ready(context.Context) bool { return k.loggedSinceStart("Kafka Server started") }
