source:
  url: mysql://tailrace:${PW}@db/shop
  copy_rate: 20000
  max_connections: 6
target:
  url: http://search:9200
  api_key: ${KEY}
data_dir: state
listen: 0.0.0.0:9000
token: ${KEY}
queue:
  flush: sync
  transient_pool: false
  max_disk: 2GiB
  queues: 4
  retention: 7d
consumer:
  mode: pop
  allocate: config
  queues: [0, 3]
  invisible_time: 30s
  rate: 500
verify: {every: 6h, rate: 100, repair: true}
log: {format: json, level: debug}
indexes:
  products:
    table: products
    id: [sku]
    columns:
      - sku
      - title
    rename: {title: name}
    where: deleted_at IS NULL AND label <> 'café'
    fields: {in_stock: stock > 0}
    mapping: {name: {type: text, analyzer: english}}
    settings: {number_of_shards: 3}
    adopt: true
    embed:
      brand: {table: other.brands, join: brands.id = products.brand_id}
      tags:
        table: tags
        through: product_tags
        many: true
        value: name
  orders:
    table: orders_*
    exclude: cost
