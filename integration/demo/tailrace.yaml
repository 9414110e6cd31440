source:
  url: ${SHOP_MYSQL}
target:
  url: ${SHOP_SEARCH}
indexes:
  # One document for each product, with its brand, variants and tags. Foreign keys decide the joins.
  products:
    table: products
    exclude: [brand_id]
    embed:
      brand: {table: brands}
      variants: {table: variants, many: true, nested: true, columns: [size, color, stock]}
      tags: {table: tags, through: product_tags, many: true, value: name}
  # A flat index comes from the binlog alone.
  brands:
    table: brands
