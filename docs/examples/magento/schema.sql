-- A catalogue in the style of Magento. A product's values are rows, in one table for each type. A row for store 0 is the
-- default, and a row for another store overrides it. Deletes cascade.

CREATE TABLE eav_attribute (
  attribute_id SMALLINT UNSIGNED NOT NULL PRIMARY KEY,
  attribute_code VARCHAR(255) NOT NULL UNIQUE,
  is_filterable BOOL NOT NULL DEFAULT 0
);

CREATE TABLE eav_attribute_option_value (
  value_id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  option_id INT NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL,
  value VARCHAR(255),
  UNIQUE KEY (option_id, store_id)
);

CREATE TABLE catalog_product_entity (
  entity_id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  sku VARCHAR(64) NOT NULL,
  KEY (sku)
);

CREATE TABLE catalog_product_entity_varchar (
  value_id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  entity_id INT UNSIGNED NOT NULL,
  attribute_id SMALLINT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL,
  value VARCHAR(255),
  UNIQUE KEY (entity_id, attribute_id, store_id),
  FOREIGN KEY (entity_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE,
  FOREIGN KEY (attribute_id) REFERENCES eav_attribute (attribute_id) ON DELETE CASCADE
);

CREATE TABLE catalog_product_entity_int (
  value_id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  entity_id INT UNSIGNED NOT NULL,
  attribute_id SMALLINT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL,
  value INT,
  UNIQUE KEY (entity_id, attribute_id, store_id),
  -- With this index, a renamed option finds its products without a scan. Add it if your table lacks it.
  KEY (value),
  FOREIGN KEY (entity_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE,
  FOREIGN KEY (attribute_id) REFERENCES eav_attribute (attribute_id) ON DELETE CASCADE
);

CREATE TABLE catalog_product_entity_decimal (
  value_id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  entity_id INT UNSIGNED NOT NULL,
  attribute_id SMALLINT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL,
  value DECIMAL(20,6),
  UNIQUE KEY (entity_id, attribute_id, store_id),
  FOREIGN KEY (entity_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE,
  FOREIGN KEY (attribute_id) REFERENCES eav_attribute (attribute_id) ON DELETE CASCADE
);

CREATE TABLE catalog_product_website (
  product_id INT UNSIGNED NOT NULL,
  website_id SMALLINT UNSIGNED NOT NULL,
  PRIMARY KEY (product_id, website_id),
  FOREIGN KEY (product_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE
);

CREATE TABLE catalog_category_entity (
  entity_id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  parent_id INT UNSIGNED NOT NULL DEFAULT 0,
  KEY (parent_id)
);

CREATE TABLE catalog_category_product (
  category_id INT UNSIGNED NOT NULL,
  product_id INT UNSIGNED NOT NULL,
  position INT NOT NULL DEFAULT 0,
  PRIMARY KEY (category_id, product_id),
  FOREIGN KEY (category_id) REFERENCES catalog_category_entity (entity_id) ON DELETE CASCADE,
  FOREIGN KEY (product_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE
);

-- The views are the team's own. They give each value as store 2, the German store, sees it.

CREATE VIEW product_text_de AS
SELECT d.entity_id, a.attribute_code, COALESCE(s.value, d.value) AS value
FROM catalog_product_entity_varchar d
  JOIN eav_attribute a ON a.attribute_id = d.attribute_id
  LEFT JOIN catalog_product_entity_varchar s ON s.entity_id = d.entity_id AND s.attribute_id = d.attribute_id AND s.store_id = 2
WHERE d.store_id = 0;

CREATE VIEW product_int_de AS
SELECT d.entity_id, a.attribute_code, a.is_filterable, COALESCE(s.value, d.value) AS value
FROM catalog_product_entity_int d
  JOIN eav_attribute a ON a.attribute_id = d.attribute_id
  LEFT JOIN catalog_product_entity_int s ON s.entity_id = d.entity_id AND s.attribute_id = d.attribute_id AND s.store_id = 2
WHERE d.store_id = 0;

CREATE VIEW product_search_de AS
SELECT p.entity_id, p.sku, name.value AS name,
  (SELECT v.value FROM catalog_product_entity_decimal v JOIN eav_attribute a ON a.attribute_id = v.attribute_id
   WHERE v.entity_id = p.entity_id AND a.attribute_code = 'price' AND v.store_id IN (0, 2)
   ORDER BY v.store_id DESC LIMIT 1) AS price,
  (SELECT JSON_OBJECTAGG(i.attribute_code, COALESCE(translated.value, label.value))
   FROM product_int_de i
     JOIN eav_attribute_option_value label ON label.option_id = i.value AND label.store_id = 0
     LEFT JOIN eav_attribute_option_value translated ON translated.option_id = label.option_id AND translated.store_id = 2
   WHERE i.entity_id = p.entity_id AND i.is_filterable) AS filters
FROM catalog_product_entity p
  JOIN product_int_de status ON status.entity_id = p.entity_id AND status.attribute_code = 'status'
  LEFT JOIN product_text_de name ON name.entity_id = p.entity_id AND name.attribute_code = 'name'
WHERE status.value = 1;
