# Many topics with no section for each: app.customers goes to shop.customers, app.stock to
# shop.stock, and so on. A new topic is picked up without a restart; its table must exist.
name: shop
topicsPattern: 'persistent://public/default/app\..*'
configs:
  deadLetterTopic: shop-dlq

  route:
    keyspace: shop
    topicPrefix: app.
    mapping: auto            # columns by field name
    keyPolicy: value         # the primary key's fields are in the value

  # A topic that has a section is not routed.
  topic:
    app.orders:
      shop:
        orders:
          mapping: id=value.id, status=value.status, total=value.price * value.quantity
          filter: value.status != 'draft'
          deleteWhen: value.status == 'cancelled'
