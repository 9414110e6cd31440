WITH RECURSIVE path AS (
  SELECT r.object_id, x.term_taxonomy_id AS start, 0 AS depth, x.term_id, x.parent
  FROM wp_term_relationships r JOIN wp_term_taxonomy x USING (term_taxonomy_id) WHERE x.taxonomy = 'product_cat'
  UNION ALL
  SELECT path.object_id, path.start, path.depth + 1, x.term_id, x.parent
  FROM path JOIN wp_term_taxonomy x ON x.term_taxonomy_id = path.parent WHERE path.depth < 9
), named AS (
  SELECT object_id, t.name, MIN(start * 10 + depth) AS place FROM path JOIN wp_terms t USING (term_id) GROUP BY object_id, t.name
), categories AS (
  SELECT object_id, GROUP_CONCAT(JSON_QUOTE(name) ORDER BY place) AS list FROM named GROUP BY object_id
)
SELECT ID AS id, post_title AS title, post_content AS description, {price} AS price, {variation_skus} AS variation_skus,
  COALESCE((SELECT JSON_OBJECTAGG(meta_key, meta_value) FROM wp_postmeta
    WHERE post_id = wp_posts.ID AND CONCAT(meta_key) IN ('_sku', '_stock_status', '_weight')), '{}') AS meta,
  CONCAT('[', COALESCE(categories.list, ''), ']') AS categories,
  (SELECT CONCAT('[', COALESCE(SUBSTRING_INDEX(GROUP_CONCAT(JSON_QUOTE(comment_content) ORDER BY comment_date_gmt DESC, comment_ID), ',', 2), ''), ']')
    FROM wp_comments WHERE comment_post_ID = wp_posts.ID AND comment_type = 'review' AND comment_approved = '1') AS latest_reviews,
  (SELECT COALESCE(SUM(product_qty), 0) FROM wp_wc_order_product_lookup WHERE product_id = wp_posts.ID) AS units_sold
FROM wp_posts LEFT JOIN categories ON categories.object_id = wp_posts.ID
WHERE {where}
