// Package servers runs real Cassandra, Kafka and Pulsar servers on loopback, for tests, the demo and benchmarks.
//
// It needs JDK 17 and Maven. Jars are resolved on first use into the user's cache directory, or into $CQLFLOW_CACHE.
// Every server has free ports and a temporary directory, and neither it nor its data outlives the process that
// started it, however that process ends.
//
// A test picks a server by what it will do to it:
//
//	SharedKafka(t)            one for the whole run: use names of your own, and leave it running
//	RestartableKafka(t)       may be stopped, killed and started; the test must not be parallel
//	PrivateKafka(t, options)  has its own configuration, and is removed when the test ends
//	SecureKafka(t)            shared, and demands TLS or a login; StopSecure frees its memory
//
// A program calls StartKafka, and Close when done. Cassandra and Pulsar have the same functions.
//
// These variables point the Shared functions at servers that are already running:
//
//	CQLFLOW_TEST_CASSANDRA     127.0.0.1:9042
//	CQLFLOW_TEST_CASSANDRA_DIR the folder that holds its data/cdc_raw
//	CQLFLOW_TEST_KAFKA         127.0.0.1:9092
//	CQLFLOW_TEST_PULSAR        pulsar://127.0.0.1:6650
//	CQLFLOW_TEST_PULSAR_ADMIN  http://127.0.0.1:8080
package servers
