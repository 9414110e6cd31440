-- The tables of WordPress and WooCommerce that a product search reads, with only the columns that matter here.
-- Like the real ones, they have no foreign keys.

CREATE TABLE wp_posts (
  ID BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  post_type VARCHAR(20) NOT NULL DEFAULT 'post',
  post_status VARCHAR(20) NOT NULL DEFAULT 'publish',
  post_parent BIGINT UNSIGNED NOT NULL DEFAULT 0,
  post_title TEXT NOT NULL,
  post_content LONGTEXT NOT NULL,
  KEY type_status (post_type, post_status, ID),
  KEY post_parent (post_parent)
);

CREATE TABLE wp_postmeta (
  meta_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  post_id BIGINT UNSIGNED NOT NULL,
  meta_key VARCHAR(255),
  meta_value LONGTEXT,
  KEY post_id (post_id),
  KEY meta_key (meta_key(191))
);

CREATE TABLE wp_terms (
  term_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(200) NOT NULL,
  slug VARCHAR(200) NOT NULL,
  KEY slug (slug(191))
);

CREATE TABLE wp_term_taxonomy (
  term_taxonomy_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  term_id BIGINT UNSIGNED NOT NULL,
  taxonomy VARCHAR(32) NOT NULL,
  parent BIGINT UNSIGNED NOT NULL DEFAULT 0,
  UNIQUE KEY term_id_taxonomy (term_id, taxonomy),
  KEY taxonomy (taxonomy),
  -- WordPress lacks this index. With it, a changed category finds its subcategories without a scan.
  KEY parent (parent)
);

CREATE TABLE wp_term_relationships (
  object_id BIGINT UNSIGNED NOT NULL,
  term_taxonomy_id BIGINT UNSIGNED NOT NULL,
  term_order INT NOT NULL DEFAULT 0,
  PRIMARY KEY (object_id, term_taxonomy_id),
  KEY term_taxonomy_id (term_taxonomy_id)
);

CREATE TABLE wp_comments (
  comment_ID BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  comment_post_ID BIGINT UNSIGNED NOT NULL,
  comment_type VARCHAR(20) NOT NULL DEFAULT 'comment',
  comment_approved VARCHAR(20) NOT NULL DEFAULT '1',
  comment_date_gmt DATETIME NOT NULL,
  comment_content TEXT NOT NULL,
  KEY comment_post_ID (comment_post_ID)
);

CREATE TABLE wp_wc_order_product_lookup (
  order_item_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
  order_id BIGINT UNSIGNED NOT NULL,
  product_id BIGINT UNSIGNED NOT NULL,
  product_qty INT NOT NULL,
  KEY product_id (product_id)
);
