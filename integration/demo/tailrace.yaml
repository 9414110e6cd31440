source:
  url: ${SHOP_MYSQL}
target:
  url: ${SHOP_SEARCH}
indexes:
  products:
    table: products
  variants:
    table: variants
  brands:
    table: brands
  tags:
    table: tags
