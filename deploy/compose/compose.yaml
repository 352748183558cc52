# The sink of configs/orders.yaml between a Pulsar and a Cassandra:
#
#   docker compose -f deploy/compose/compose.yaml up --build --detach
#   docker compose -f deploy/compose/compose.yaml exec cassandra cqlsh -e 'SELECT * FROM shop.orders'
name: cqlflow-demo

services:
  cassandra:
    image: cassandra:5.0
    environment: {MAX_HEAP_SIZE: 1G, HEAP_NEWSIZE: 200M}
    healthcheck:
      test: [CMD, cqlsh, -e, DESCRIBE CLUSTER]
      interval: 5s
      retries: 60

  pulsar:
    image: apachepulsar/pulsar:4.0.8
    command: [bin/pulsar, standalone, --no-functions-worker, --no-stream-storage, --advertised-address, pulsar]
    healthcheck:
      test: [CMD, bin/pulsar-admin, topics, list, public/default]
      interval: 10s
      retries: 30

  schema:
    image: cassandra:5.0
    entrypoint: [cqlsh, cassandra, -f, /orders.cql]
    volumes: [../../configs/orders.cql:/orders.cql:ro]
    depends_on:
      cassandra: {condition: service_healthy}

  cqlflow:
    build: ../..
    image: cqlflow
    environment:
      CQLFLOW_CFG_CONTACT_POINTS: cassandra
      CQLFLOW_CFG_PULSAR_SERVICE_URL: pulsar://pulsar:6650
    volumes: [../../configs/orders.yaml:/etc/cqlflow/config.yaml:ro]
    read_only: true
    depends_on:
      schema: {condition: service_completed_successfully}
      pulsar: {condition: service_healthy}

  order:
    image: apachepulsar/pulsar:4.0.8
    command:
      - bin/pulsar-client
      - --url=pulsar://pulsar:6650
      - produce
      - orders
      - --key=o-1001
      - --separator=;
      - >-
        --messages={"customer": "Amara", "status": "placed", "total": 59.90, "placedAt": "2026-03-02T09:15:00Z",
        "items": ["kettle", "mug"], "shipTo": {"city": "Lagos", "country": "NG"}}
    depends_on:
      cqlflow: {condition: service_healthy}
