# The German store of a Magento-style catalogue: a view over views, which schema.sql creates.
source:
  url: ${MYSQL_URL}
target:
  url: ${SEARCH_URL}

indexes:
  products_de:
    table: product_search_de
    id: [entity_id]
    embed:
      # A product that is not sold on website 1 has no document.
      website_id:
        table: catalog_product_website
        join: catalog_product_website.product_id = product_search_de.entity_id
        where: website_id = 1
        required: true
        value: website_id
      # A category's page also lists the products of its subcategories.
      category_ids:
        table: catalog_category_entity
        through: catalog_category_product
        join: catalog_category_product.product_id = product_search_de.entity_id AND catalog_category_entity.entity_id = catalog_category_product.category_id
        many: true
        ancestors: parent_id
        distinct: true
        value: entity_id
    mapping:
      sku: {type: keyword}
      filters: {properties: {color: {type: keyword}, material: {type: keyword}}}
