UPDATE wp_postmeta SET meta_value = meta_value + 1 WHERE meta_key = '_price';
UPDATE wp_term_taxonomy SET parent = 3 WHERE term_taxonomy_id IN (2, 4);
DELETE p, m FROM wp_posts p JOIN wp_postmeta m ON m.post_id = p.ID WHERE p.post_type = 'product_variation';
TRUNCATE wp_wc_order_product_lookup;
DELETE FROM wp_term_relationships;
