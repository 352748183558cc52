package config

import "time"

const (
	storeTypeDoc = "The format is told from the content"
	forWorker    = "For the Pulsar IO worker"
	ownSchema    = "Each message is read with its own schema"
)

var (
	storeTypes  = []string{"JKS", "PKCS12", "PEM"}
	noSerDe     = noJavaClass + "; give the topic a schema instead"
	noTransform = "a transform function cannot run here; use expressions in the mapping, filter and deleteWhen"
)

var pulsarKeys = []key{
	{name: "serviceUrl", aliases: []string{"pulsar.brokerServiceUrl"}, def: "pulsar://127.0.0.1:6650", doc: "`pulsar://`, `pulsar+ssl://`, `http://` or `https://`, then one or more hosts"},
	{name: "adminUrl", aliases: []string{"pulsar.webServiceUrl"}, doc: "The admin API. Defaults to the first host of `serviceUrl`, on port 8080, or 8443 with TLS"},
	{name: "listenerName", doc: "Which of the brokers' advertised listeners to use"},
	{name: "operationTimeoutMs", kind: kindDuration, def: "30000", unit: time.Millisecond, doc: "How long to wait for a reply"},
	{name: "connectionTimeoutMs", kind: kindDuration, def: "10000", unit: time.Millisecond, doc: "How long to wait for a connection"},
	{name: "keepAliveIntervalSeconds", kind: kindDuration, def: "30", unit: time.Second, doc: "The time between pings, which is cut to 10 s"},
	{name: "receiverQueueSize", only: sinks, kind: kindInt, min: 1, doc: "Messages fetched ahead, for each partition"},
	{name: "autoDiscoveryInterval", only: sinks, aliases: []string{"pulsar.patternAutoDiscoveryPeriod"}, kind: kindDuration, def: "5s", unit: time.Second, doc: "How often to look for new topics and partitions"},
	{name: "autoUpdatePartitionsIntervalSeconds", only: sinks, kind: kindDuration, unit: time.Second, doc: "As `pulsar.autoDiscoveryInterval`"},
	{name: "authPlugin", aliases: []string{"pulsar.authPluginClassName"}, kind: kindClass, choices: []string{"none", "token", "tls", "basic", "oauth2"},
		synonyms: map[string]string{
			"authenticationdisabled": "none", "authenticationtoken": "token", "authenticationtls": "tls",
			"authenticationkeystoretls": "tls", "authenticationbasic": "basic", "authenticationoauth2": "oauth2",
		}, doc: "How to log in; Pulsar's class names work too"},
	{name: "authParams.*", secret: true, doc: "The plugin's parameters, as text or as a map"},
	{name: "tlsTrustCertsFilePath", kind: kindFile, doc: "Trusted certificates, in place of the system's"},
	{name: "tlsAllowInsecureConnection", kind: kindBool, def: "false", relaxes: true, doc: "Accept any certificate"},
	{name: "tlsEnableHostnameVerification", aliases: []string{"pulsar.tlsHostnameVerificationEnable"}, kind: kindBool, def: "true", relaxes: true, doc: "Check the name in the broker's certificate"},
	{name: "tlsCertificateFilePath", kind: kindFile, doc: "The client's certificate chain"},
	{name: "tlsKeyFilePath", kind: kindFile, secret: true, doc: "Its private key"},
	{name: "tlsTrustStorePath", kind: kindFile, doc: "As `pulsar.tlsTrustCertsFilePath`"},
	{name: "tlsTrustStorePassword", secret: true, doc: "Of the trust store"},
	{name: "tlsKeyStorePath", kind: kindFile, secret: true, doc: "The client's private key and certificate"},
	{name: "tlsKeyStorePassword", secret: true, doc: "Of the key store"},
	{name: "tlsCiphers", kind: kindList, doc: "The suites to allow, by their Java names"},
	{name: "tlsProtocols", kind: kindList, doc: "Of `TLSv1.2` and `TLSv1.3`"},
	{name: "useTls", kind: kindBool, def: "false", doc: "Insist that `serviceUrl` asks for TLS"},
	{name: "useKeyStoreTls", kind: kindBool, effect: accepted, doc: "A store is used whenever one is given"},
	{name: "tlsTrustStoreType", kind: kindChoice, choices: storeTypes, effect: accepted, doc: storeTypeDoc},
	{name: "tlsKeyStoreType", kind: kindChoice, choices: storeTypes, effect: accepted, doc: storeTypeDoc},
	{name: "webserviceTlsProvider", effect: refused, doc: noJavaClass},
	{name: "sslFactoryPlugin", def: "org.apache.pulsar.common.util.DefaultPulsarSslFactory", effect: refused, doc: noJavaClass},
	{name: "sslFactoryPluginParams", effect: refused, doc: noJavaClass},
	{name: "proxyServiceUrl", effect: refused, doc: "SNI routing through a proxy is not supported; point pulsar.serviceUrl at a Pulsar proxy"},
	{name: "proxyProtocol", effect: inert, doc: "SNI routing through a proxy is not supported"},
}

var pulsarIOKeys = []key{
	{name: "tenant", def: "public", doc: "Of the sink, for its subscription's name. Short topic names are in `public/default` regardless"},
	{name: "namespace", def: "default", doc: "Likewise"},
	{name: "processingGuarantees", kind: kindChoice, def: "ATLEAST_ONCE", choices: []string{"ATLEAST_ONCE", "ATMOST_ONCE", "EFFECTIVELY_ONCE"}, doc: "When and how a sink acknowledges messages. A source publishes at least once"},
	{name: "secrets.*", secret: true, doc: "Keys that Pulsar IO looks up. Standalone, each must be given some other way"},
	{name: "logTopic", effect: hostOnly, doc: "logs go to standard error"},
	{name: "archive", effect: accepted, doc: forWorker},
	{name: "className", effect: accepted, doc: forWorker},
	{name: "clientApi", effect: accepted, doc: forWorker},
	{name: "parallelism", kind: kindInt, min: 1, effect: accepted, doc: forWorker + "; standalone, start more processes"},
	{name: "resources.*", effect: accepted, doc: forWorker},
	{name: "runtimeFlags", effect: accepted, doc: forWorker},
	{name: "customRuntimeOptions.*", effect: accepted, doc: forWorker},
}

var pulsarIOSinkKeys = []key{
	{name: "sourceSubscriptionName", doc: "Defaults to `tenant/namespace/name`"},
	{name: "sourceSubscriptionPosition", kind: kindChoice, choices: []string{"Earliest", "Latest"}, doc: "Where a new subscription starts. Defaults to `Earliest` standalone, `Latest` under Pulsar IO"},
	{name: "retainOrdering", kind: kindBool, def: "false", doc: "Use a Failover subscription, which standalone is the default"},
	{name: "retainKeyOrdering", kind: kindBool, def: "false", doc: "Use a Key_Shared subscription"},
	{name: "negativeAckRedeliveryDelayMs", kind: kindDuration, def: "60000", unit: time.Millisecond, doc: "How long before a refused message comes again"},
	{name: "inputSpecs.<topic>.consumerProperties.*", effect: hostOnly, doc: "it is for the Java consumer"},
	{name: "inputSpecs.<topic>.schemaProperties.*", effect: accepted, doc: ownSchema},
	{name: "inputSpecs.<topic>.cryptoConfig.*", effect: refused, doc: "end-to-end encrypted messages are not supported"},
	{name: "inputSpecs.<topic>.regexPattern", kind: kindBool, def: "false", doc: "The name is a pattern. Any `inputSpecs` entry adds its topic to the inputs"},
	{name: "inputSpecs.<topic>.receiverQueueSize", kind: kindInt, min: 1, doc: "As `pulsar.receiverQueueSize`. Standalone, the largest applies to all topics"},
	{name: "inputSpecs.<topic>.schemaType", doc: ownSchema + ", whichever type is named; a Java class is refused"},
	{name: "inputSpecs.<topic>.serdeClassName", effect: refused, doc: noSerDe},
	{name: "inputSpecs.<topic>.poolMessages", kind: kindBool, effect: accepted, doc: forWorker},
	{name: "topicToSchemaType.<topic>", doc: "As `inputSpecs.<topic>.schemaType`"},
	{name: "topicToSchemaProperties.*", effect: accepted, doc: ownSchema},
	{name: "topicToSerdeClassName.*", effect: refused, doc: noSerDe},
	{name: "transformFunction", effect: refused, doc: noTransform},
	{name: "transformFunctionClassName", effect: refused, doc: noTransform},
	{name: "transformFunctionConfig.*", effect: refused, doc: noTransform},
	{name: "maxMessageRetries", kind: kindInt, effect: hostOnly, doc: "a record that can never be written goes to deadLetterTopic at once"},
	{name: "timeoutMs", kind: kindInt, effect: hostOnly, doc: "an outage is waited out, with no acknowledgement timeout"},
	{name: "cleanupSubscription", kind: kindBool, def: "false", effect: hostOnly, doc: "the subscription is never deleted"},
	{name: "executableDirectory", effect: hostOnly, doc: "it is where Pulsar IO puts the binary to run it, and goes under configs"},
	{name: "stockConsumer", kind: kindBool, def: "false", effect: hostOnly, doc: "it keeps Pulsar IO's own consumer, and goes under configs"},
	{name: "autoAck", kind: kindBool, effect: accepted, doc: forWorker},
	{name: "sinkType", effect: accepted, doc: forWorker},
}

var pulsarIOSourceKeys = []key{
	{name: "topicName", effect: hostOnly, doc: "changes go to the topics that the sections and cdc.topicTemplate name"},
	{name: "producerConfig.cryptoConfig.*", effect: refused, doc: "end-to-end encrypted messages are not supported"},
	{name: "producerConfig.*", effect: inert, doc: "the source sets up its own producers, to keep changes in order"},
	{name: "batchBuilder", kind: kindChoice, choices: []string{"DEFAULT", "KEY_BASED"}, effect: accepted, doc: "Key_Shared subscriptions work with either"},
	{name: "schemaType", effect: inert, doc: "cdc.format decides the schema"},
	{name: "serdeClassName", effect: refused, doc: noJavaClass + "; see cdc.format"},
	{name: "batchSourceConfig.*", effect: refused, doc: "this source follows the commit log, and is not a batch source"},
	{name: "sourceType", effect: accepted, doc: forWorker},
}
