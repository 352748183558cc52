# Writes the Kafka topic `orders` into shop.orders (see orders.cql). The `configs` wrapper is
# optional, and this file leaves it out.
name: orders                 # also the consumer group, unless kafka.group.id is set
contactPoints: ${CASSANDRA_HOSTS:-127.0.0.1}

kafka:
  bootstrap.servers: ${KAFKA_BROKERS:-127.0.0.1:9092}

# With a registry, Avro, Protobuf and JSON Schema payloads are recognised by their framing.
# schema.registry.url: http://127.0.0.1:8081

# Kafka cannot skip one record, so without this topic a bad record stops the sink.
deadLetterTopic: orders-dlq

topic.orders.shop.orders:
  mapping: >
    id=key, customer=value.customer, status=value.status, total=value.total,
    placed_at=value.placedAt, items=value.items, ship_to=value.shipTo
  consistencyLevel: LOCAL_QUORUM
