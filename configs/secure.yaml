# TLS and passwords on both sides, with no secret in the file. It needs KAFKA_PASSWORD in the
# environment, and ca.pem and cassandra-password in the directory SECRETS.
name: orders
configs:
  contactPoints: [cassandra-1.example.com, cassandra-2.example.com]
  loadBalancing.localDc: dc1
  auth:
    username: orders_writer
    password: ${file:${SECRETS:-/run/secrets}/cassandra-password}
  ssl:
    provider: JDK
    truststore.path: ${SECRETS:-/run/secrets}/ca.pem    # PEM, JKS or PKCS12
    # For mutual TLS:
    # keystore.path: /run/secrets/client.p12
    # keystore.password: ${KEYSTORE_PASSWORD}

  kafka:
    bootstrap.servers: kafka.example.com:9093
    security.protocol: SASL_SSL
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: orders_reader
    sasl.password: ${KAFKA_PASSWORD}
    ssl.truststore.location: ${SECRETS:-/run/secrets}/ca.pem

  # Or, in place of the kafka section:
  # pulsar:
  #   serviceUrl: pulsar+ssl://pulsar.example.com:6651
  #   tlsTrustCertsFilePath: /run/secrets/ca.pem
  #   authPlugin: token
  #   authParams: file:///run/secrets/pulsar-token

  deadLetterTopic: orders-dlq
  topic.orders.shop.orders:
    mapping: id=key, customer=value.customer, total=value.total
    consistencyLevel: LOCAL_QUORUM
