source:
  url: mysql://tailrace@mysql/shop
  password_file: source-password
  tls: {ca: source-ca, cert: source-cert, key: source-key, server_name: db}
  copy_rate: 1000000
  max_connections: 2
target: {url: "https://search:9200", user: writer, password_file: target-password, tls: {insecure_skip_verify: true}}
indexes:
  products:
    table: products
    id: [sku]
    exclude: [cost]
    hide_secrets: true
    optional: [title]
    rename: {title: name}
    where: title <> '$${x}'
    fields: {in_stock: stock > 0}
    mapping: {name: {type: text, index: false}}
    settings: {number_of_replicas: 0}
    adopt: true
    routing: sku
    aliases: [all]
    embed:
      tags: {table: tags, through: product_tags, join: a = b, many: true, nested: false, value: name, embed: {kind: {table: kinds}}}
  rated:
    sql: SELECT id FROM products
    id: [id]
    embed:
      stars: {table: reviews, aggregate: SUM(stars), key: lang, required: true}
      path: {table: categories, many: true, order: name, limit: 3, distinct: true, ancestors: parent_id}
queue:
  flush: sync
  queues: 16
  retention: 7d
  kafka:
    brokers: ["k1:9092"]
    tls: {ca: kafka-ca}
    sasl: {mechanism: scram-sha-512, user: tailrace, password_file: kafka-password}
  name: shop-1
  clusters: [{brokers: ["k2:9092"], tls: true, sasl: {user: other, password_file: cluster-0-password}}]
consumer: {mode: push, allocate: average, rate: 500, queues: [0, 1]}
spot_check: {rate: 50, repair: false}
verify: {every: 6h, rate: 100, repair: true}
token_file: token
log: {format: json, level: debug}
listen: ":9000"
data_dir: /data
tls: {cert: own.pem, key: own-key.pem}
alerts: {webhook: "${HOOK}", lag_over: 5m}
