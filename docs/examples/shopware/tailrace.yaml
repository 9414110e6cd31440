# The German storefront of a Shopware-style catalogue: one SELECT, in which a variant falls back on its parent.
source:
  url: ${MYSQL_URL}
target:
  url: ${SEARCH_URL}

indexes:
  products_de:
    id: [id, version_id]
    # X'11...' is the live version, X'dd...' German, X'ee...' English and X'55...' the storefront.
    sql: |
      SELECT product.id, product.version_id, product.product_number, product.stock,
        LOWER(HEX(COALESCE(product.parent_id, product.id))) AS family,
        COALESCE(own_de.name, parent_de.name, own_en.name, parent_en.name) AS name,
        CAST(JSON_EXTRACT(COALESCE(product.price, parent.price), '$.gross') AS DECIMAL(10,2)) AS price,
        manufacturer.name AS manufacturer,
        (SELECT AVG(r.points) FROM product_review r
         WHERE r.product_id = COALESCE(product.parent_id, product.id) AND r.product_version_id = product.version_id AND r.status) AS rating
      FROM product
        LEFT JOIN product parent ON parent.id = product.parent_id AND parent.version_id = product.parent_version_id
        LEFT JOIN product_translation own_de ON own_de.product_id = product.id
          AND own_de.product_version_id = product.version_id AND own_de.language_id = X'dddddddddddddddddddddddddddddddd'
        LEFT JOIN product_translation parent_de ON parent_de.product_id = parent.id
          AND parent_de.product_version_id = parent.version_id AND parent_de.language_id = X'dddddddddddddddddddddddddddddddd'
        LEFT JOIN product_translation own_en ON own_en.product_id = product.id
          AND own_en.product_version_id = product.version_id AND own_en.language_id = X'eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee'
        LEFT JOIN product_translation parent_en ON parent_en.product_id = parent.id
          AND parent_en.product_version_id = parent.version_id AND parent_en.language_id = X'eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee'
        LEFT JOIN product_manufacturer manufacturer
          ON manufacturer.id = COALESCE(product.product_manufacturer_id, parent.product_manufacturer_id)
          AND manufacturer.version_id = product.version_id
      WHERE product.version_id = X'11111111111111111111111111111111'
        AND COALESCE(product.active, parent.active)
        AND EXISTS (
          SELECT 1 FROM product_visibility v
          WHERE v.product_id = COALESCE(product.parent_id, product.id) AND v.product_version_id = product.version_id
            AND v.sales_channel_id = X'55555555555555555555555555555555' AND v.visibility >= 20)
    embed:
      # The foreign keys say how the tables join.
      options:
        table: property_group_option
        through: product_option
        key: group_name
        value: name
    mapping:
      product_number: {type: keyword}
      family: {type: keyword}
