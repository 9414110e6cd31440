WITH RECURSIVE path AS (
  SELECT x.product_id, c.entity_id AS start, 0 AS depth, c.entity_id, c.parent_id
  FROM catalog_category_product x JOIN catalog_category_entity c ON c.entity_id = x.category_id
  UNION ALL
  SELECT path.product_id, path.start, path.depth + 1, c.entity_id, c.parent_id
  FROM path JOIN catalog_category_entity c ON c.entity_id = path.parent_id WHERE path.depth < 9
), placed AS (
  SELECT product_id, entity_id, MIN(start * 10 + depth) AS place FROM path GROUP BY product_id, entity_id
), categories AS (
  SELECT product_id, GROUP_CONCAT(entity_id ORDER BY place) AS list FROM placed GROUP BY product_id
)
SELECT v.*, w.website_id, CONCAT('[', COALESCE(categories.list, ''), ']') AS category_ids
FROM product_search_de v
  JOIN catalog_product_website w ON w.product_id = v.entity_id AND w.website_id = 1
  LEFT JOIN categories ON categories.product_id = v.entity_id
