apiVersion: tailrace.dev/v1alpha1
kind: Pipeline
metadata:
  name: everything
spec:
  source:
    url: mysql://tailrace@mysql/shop
    password: &password {name: everything, key: password}
    tls:
      ca: {name: everything, key: ca}
      cert: {name: everything, key: cert}
      key: {name: everything, key: key}
      serverName: db
    copyRate: 1000000
    maxConnections: 2
  target: {url: "https://search:9200", user: writer, password: *password, tls: {}}
  indexes:
    products:
      table: products
      id: [sku]
      exclude: [cost]
      hide_secrets: true
      optional: [title]
      rename: {title: name}
      where: title <> '${x}'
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
  indexers: 3
  queue:
    flush: sync
    queues: 16
    retention: 7d
    storage: 5Gi
    storageClassName: fast
    kafka:
      brokers: ["k1:9092"]
      tls: {ca: {name: everything, key: ca}}
      sasl: {mechanism: scram-sha-512, user: tailrace, password: *password}
    name: shop-1
    clusters: [{brokers: ["k2:9092"], tls: {}, sasl: {user: other, password: *password}}]
    migrations: [{topic: shop.products, brokers: ["k2:9092"]}]
  consumer: {mode: push, allocate: average, rate: 500}
  verify: {every: 6h, rate: 100, repair: true}
  spotCheck: {rate: 50, repair: false}
  config:
    listen: ":9000"
    data_dir: /data
    tls: {cert: own.pem, key: own-key.pem}
    target: {tls: {insecure_skip_verify: true}}
    alerts: {webhook: "${HOOK}", lag_over: 5m}
    consumer: {queues: [0, 1]}
    log: {level: debug}
  env: {HOOK: *password}
  files: {own.pem: {name: everything, key: cert}, own-key.pem: {name: everything, key: key}}
  image: registry.example/tailrace:1
  imagePullSecrets: [{name: registry}]
  nodeSelector: {disk: ssd}
  resources: {requests: {cpu: 500m}, limits: {memory: 1Gi}}
