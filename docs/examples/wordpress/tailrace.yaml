# The products of a WooCommerce shop: a table, with subqueries and embeds.
source:
  url: ${MYSQL_URL}
target:
  url: ${SEARCH_URL}

indexes:
  products:
    table: wp_posts
    columns: [ID, post_title, post_content]
    rename: {ID: id, post_title: title, post_content: description}
    # WooCommerce hides a product by giving it a term.
    where: |
      post_type = 'product' AND post_status = 'publish' AND NOT EXISTS (
        SELECT 1 FROM wp_term_relationships r
          JOIN wp_term_taxonomy x ON x.term_taxonomy_id = r.term_taxonomy_id
          JOIN wp_terms t ON t.term_id = x.term_id
        WHERE r.object_id = wp_posts.ID AND x.taxonomy = 'product_visibility' AND t.slug = 'exclude-from-search')
    fields:
      # A product with variations has a _price row for each of their prices.
      price: |
        (SELECT MIN(CAST(m.meta_value AS DECIMAL(10,2))) FROM wp_postmeta m
         WHERE m.post_id = wp_posts.ID AND m.meta_key = '_price')
      variation_skus: |
        (SELECT GROUP_CONCAT(m.meta_value ORDER BY v.ID SEPARATOR ' ')
         FROM wp_posts v JOIN wp_postmeta m ON m.post_id = v.ID AND m.meta_key = '_sku'
         WHERE v.post_parent = wp_posts.ID AND v.post_type = 'product_variation')
    embed:
      meta:
        table: wp_postmeta
        join: wp_postmeta.post_id = wp_posts.ID
        where: meta_key IN ('_sku', '_stock_status', '_weight')
        key: meta_key
        value: meta_value
      # parent holds a term_id. This rule relies on each term having the same number in both of its tables.
      categories:
        table: wp_term_taxonomy
        through: wp_term_relationships
        join: wp_term_relationships.object_id = wp_posts.ID AND wp_term_taxonomy.term_taxonomy_id = wp_term_relationships.term_taxonomy_id
        where: taxonomy = 'product_cat'
        many: true
        ancestors: parent
        distinct: true
        fields:
          name: (SELECT t.name FROM wp_terms t WHERE t.term_id = wp_term_taxonomy.term_id)
        value: name
      latest_reviews:
        table: wp_comments
        join: wp_comments.comment_post_ID = wp_posts.ID
        where: comment_type = 'review' AND comment_approved = '1'
        many: true
        order: comment_date_gmt DESC
        limit: 2
        value: comment_content
      units_sold:
        table: wp_wc_order_product_lookup
        join: wp_wc_order_product_lookup.product_id = wp_posts.ID
        aggregate: COALESCE(SUM(product_qty), 0)
