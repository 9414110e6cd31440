# A rule of each kind that the last release took. released_test.go has the names and hashes that it gave them.
source: {url: "mysql://tailrace@db/shop"}
target: {url: "http://search:9200"}
indexes:
  flat: {table: products}
  shaped:
    table: products
    columns: [id, title, price]
    rename: {title: name}
    mapping: {name: {type: text, analyzer: english}, price: {type: double}}
    settings: {number_of_shards: 3}
    adopt: true
  excluded: {table: products, exclude: [cost]}
  by_id: {table: products, id: [sku]}
  by_two: {table: products, id: [shop id, sku]}
  simple_where: {table: products, where: deleted_at IS NULL AND (price > 0.5 OR NOT stock = 0)}
  where_and_id: {table: products, id: [sku], where: stock > 0}
  text_where: {table: products, where: "status <> 'café' AND title LIKE '%<&>%'"}
  fields: {table: products, fields: {in_stock: stock > 0, label: "CONCAT(sku, ' ', title)"}}
  pattern: {table: orders_*}
  pattern_embed:
    table: orders_*
    id: [number]
    embed:
      customer: {table: customers, join: "customer.id = `orders_*`.customer_id"}
  other_database: {table: "`my shop`.`größe.2`"}
  long_name: {table: a_table_whose_name_has_all_of_the_sixty_four_characters_allowed_, id: [first_part_of_a_long_key_name, second_part_of_a_long_key_name, third]}
  embed.v2:
    table: products
    embed:
      brand: {table: other.brands, join: brands.id = products.brand_id, columns: [name]}
  nested:
    table: products
    where: deleted_at IS NULL
    embed:
      brand:
        table: brands
        join: brands.id = products.brand_id
        embed:
          maker: {table: makers, join: makers.id = brands.maker_id, value: name}
      variants: {table: variants, join: variants.product_id = products.id, many: true, nested: true, where: stock > 0}
  self_join:
    table: categories
    embed:
      parent: {table: categories, join: parent.id = categories.parent_id, value: name}
      children: {table: categories, join: children.parent_id = categories.id, many: true, value: name}
  filtered_join:
    table: wp_posts
    embed:
      price:
        table: wp_postmeta
        join: price.post_id = wp_posts.ID AND price.site = wp_posts.site AND price.meta_key = '_price'
        fields: {amount: "CAST(meta_value AS DECIMAL(9,2))"}
        value: amount
  through:
    table: posts
    embed:
      tags:
        table: tags
        through: taggables
        join: taggables.taggable_id = posts.id AND taggables.taggable_type = 'App\\Post' AND tags.id = taggables.tag_id
        many: true
        embed:
          group: {table: tag_groups, join: tag_groups.id = tags.group_id, value: name}
