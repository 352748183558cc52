name: orders
configs:
  contactPoints: cassandra
  auth.username: ${file:/run/secrets/cqlflow/username}
  auth.password: ${file:/run/secrets/cqlflow/password}
  pulsar.serviceUrl: pulsar://pulsar-broker:6650
  deadLetterTopic: orders-dlq
  http.address: 0.0.0.0:9640 # for the probes
  log.format: json
  topic.orders.shop.orders.mapping: auto
