INSERT INTO wp_posts SELECT i, 'product', 'publish', 0, CONCAT('Product ', i), 'Text.' FROM numbers;
INSERT INTO wp_posts SELECT i + 1000000, 'product_variation', 'publish', i, 'Variation', '' FROM numbers WHERE i = fifth;
INSERT INTO wp_postmeta SELECT i, i, '_price', i % 90 FROM numbers;
INSERT INTO wp_postmeta SELECT ID + 1000000, ID, '_sku', CONCAT('SKU-', ID) FROM wp_posts WHERE ID >= 1000;
INSERT INTO wp_terms SELECT i, CONCAT('Category ', i), CONCAT('category-', i) FROM numbers WHERE i = fifth;
INSERT INTO wp_term_taxonomy SELECT i, i, 'product_cat', IF(i % 50, i - i % 50, 0) FROM numbers WHERE i = fifth;
INSERT INTO wp_term_relationships SELECT i, fifth, 0 FROM numbers;
INSERT INTO wp_comments SELECT i, fifth, 'review', '1', '2024-01-01' + INTERVAL i MINUTE, CONCAT('Review ', i) FROM numbers;
INSERT INTO wp_wc_order_product_lookup SELECT i, i, fifth, 1 FROM numbers;
