# Publishes every table of the keyspace shop that has `cdc = true`, now or later, as Avro on
# compacted Kafka topics named cdc.shop.<table>.
name: shop-changes
configs:
  contactPoints: 127.0.0.1
  kafka.bootstrap.servers: 127.0.0.1:9092
  kafka.transactional: true    # one mutation's messages commit together
  schema.registry.url: http://127.0.0.1:8081

  # The key of a message over cdc.maxMessageBytes goes here. Without this, it stops the source.
  deadLetterTopic: shop-changes-dlq

  cdc:
    directory: /var/lib/cassandra/cdc_raw
    stateDirectory: /var/lib/cqlflow/shop-changes
    include: ['shop\..*']
    exclude: ['.*_staging']
    format: avro
    topicPrefix: cdc
    partitions: 6
    topicConfig:
      cleanup.policy: compact
