# Publishes every change to the table shop.orders on the Pulsar topic `order-changes`, with both
# servers on this machine. Cassandra needs `cdc_enabled: true`, and the table `WITH cdc = true`.
#
#   cqlflow tail configs/orders-changes.yaml
#   cqlflow run configs/orders.yaml configs/orders-changes.yaml
name: orders-changes
configs:
  contactPoints: 127.0.0.1    # the node whose log is read
  pulsar.serviceUrl: pulsar://127.0.0.1:6650

  cdc:
    directory: /var/lib/cassandra/cdc_raw    # the node's cdc_raw_directory
    stateDirectory: /var/lib/cqlflow/orders-changes

  topic:
    order-changes:    # topic
      shop:           # keyspace
        orders:       # table
          # `row` sends the row as it is now, or null once it is gone. `change` sends what was written.
          content: row
