# Writes the Pulsar topic `orders` into the table shop.orders, with both servers on this machine.
#
#   cqlflow try configs/orders.yaml --schema configs/orders.cql < configs/orders.jsonl
#   cqlflow run configs/orders.yaml
name: orders
inputs: [orders]
configs:
  contactPoints: 127.0.0.1
  pulsar.serviceUrl: pulsar://127.0.0.1:6650

  # Records that can never be written go here, with the reason. See `cqlflow dlq`.
  deadLetterTopic: orders-dlq

  topic:
    orders:        # topic
      shop:        # keyspace
        orders:    # table
          # Every column is mapped, so a message with a null value deletes its row.
          mapping:
            - id=key
            - customer=value.customer
            - status=value.status
            - total=value.total
            - placed_at=value.placedAt
            - items=value.items
            - ship_to=value.shipTo
