INSERT INTO wp_posts VALUES
  (1, 'product', 'publish', 0, 'Wool boots', 'Warm and waterproof.'),
  (2, 'product_variation', 'publish', 1, 'Wool boots - 38', ''),
  (3, 'product_variation', 'publish', 1, 'Wool boots - 42', ''),
  (4, 'product', 'publish', 0, 'Rain hat', 'Folds into a pocket.'),
  (5, 'product', 'publish', 0, 'Gift wrapping', 'Offered at the checkout.'),
  (6, 'product', 'draft', 0, 'Summer sandals', 'Coming in May.'),
  (7, 'post', 'publish', 0, 'How to dry wet boots', 'Slowly.');

INSERT INTO wp_postmeta VALUES
  (1, 1, '_sku', 'BOOT'), (2, 1, '_price', '89.00'), (3, 1, '_price', '95.00'), (4, 1, '_stock_status', 'instock'),
  (5, 1, '_edit_lock', '1714550400:1'), (6, 2, '_sku', 'BOOT-38'), (7, 3, '_sku', 'BOOT-42'),
  (8, 4, '_sku', 'HAT'), (9, 4, '_price', '24.50'), (10, 4, '_stock_status', 'outofstock'), (11, 5, '_price', '3.00');

INSERT INTO wp_terms VALUES
  (1, 'Clothing', 'clothing'), (2, 'Shoes', 'shoes'), (3, 'Boots', 'boots'), (4, 'Hats', 'hats'),
  (5, 'exclude-from-search', 'exclude-from-search');
INSERT INTO wp_term_taxonomy VALUES
  (1, 1, 'product_cat', 0), (2, 2, 'product_cat', 1), (3, 3, 'product_cat', 2), (4, 4, 'product_cat', 1),
  (5, 5, 'product_visibility', 0);
INSERT INTO wp_term_relationships VALUES (1, 3, 0), (4, 4, 0), (5, 5, 0);

INSERT INTO wp_comments VALUES
  (1, 1, 'review', '1', '2024-01-05 10:00:00', 'Dry feet all winter.'),
  (2, 1, 'review', '1', '2024-02-11 18:30:00', 'They run small.'),
  (3, 1, 'review', '1', '2024-03-02 08:15:00', 'Worth the price.'),
  (4, 1, 'review', 'spam', '2024-03-09 03:00:00', 'Cheap watches here.');

INSERT INTO wp_wc_order_product_lookup VALUES (1, 501, 1, 1), (2, 502, 1, 2), (3, 502, 4, 1);
