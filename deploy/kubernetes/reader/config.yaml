name: orders-changes
configs:
  contactPoints: ${NODE_IP} # the node whose log is read
  auth.username: ${file:/run/secrets/cqlflow/username}
  auth.password: ${file:/run/secrets/cqlflow/password}
  pulsar.serviceUrl: pulsar://pulsar-broker:6650
  pulsar.adminUrl: http://pulsar-broker:8080
  http.address: 0.0.0.0:9640 # for the probes and for Prometheus
  log.format: json
  cdc:
    directory: /var/lib/cassandra/cdc_raw
    stateDirectory: /var/lib/cqlflow/orders-changes
    # Each reader merges too. Set `role: reader` to leave that to a Deployment with `role: merger`.
  topic.order-changes.shop.orders.content: row
