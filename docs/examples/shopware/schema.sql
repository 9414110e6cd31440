-- A catalogue in the style of Shopware. Ids are 16 bytes. A product has a live version and perhaps drafts, so its key has
-- two columns. A variant is a product with a parent, from which it inherits each value that is NULL.

CREATE TABLE product_manufacturer (
  id BINARY(16) NOT NULL,
  version_id BINARY(16) NOT NULL,
  name VARCHAR(255) NOT NULL,
  PRIMARY KEY (id, version_id)
);

CREATE TABLE product (
  id BINARY(16) NOT NULL,
  version_id BINARY(16) NOT NULL,
  parent_id BINARY(16),
  parent_version_id BINARY(16),
  product_manufacturer_id BINARY(16),
  product_manufacturer_version_id BINARY(16),
  product_number VARCHAR(64) NOT NULL,
  active TINYINT UNSIGNED,
  stock INT NOT NULL,
  price JSON,
  PRIMARY KEY (id, version_id),
  UNIQUE KEY (product_number, version_id),
  FOREIGN KEY (parent_id, parent_version_id) REFERENCES product (id, version_id) ON DELETE CASCADE ON UPDATE CASCADE,
  FOREIGN KEY (product_manufacturer_id, product_manufacturer_version_id) REFERENCES product_manufacturer (id, version_id)
    ON DELETE SET NULL ON UPDATE CASCADE
);

CREATE TABLE product_translation (
  product_id BINARY(16) NOT NULL,
  product_version_id BINARY(16) NOT NULL,
  language_id BINARY(16) NOT NULL,
  name VARCHAR(255),
  PRIMARY KEY (product_id, product_version_id, language_id),
  FOREIGN KEY (product_id, product_version_id) REFERENCES product (id, version_id) ON DELETE CASCADE ON UPDATE CASCADE
);

CREATE TABLE product_visibility (
  product_id BINARY(16) NOT NULL,
  product_version_id BINARY(16) NOT NULL,
  sales_channel_id BINARY(16) NOT NULL,
  visibility INT NOT NULL, -- from 20 on, the product may appear in searches
  PRIMARY KEY (product_id, product_version_id, sales_channel_id),
  FOREIGN KEY (product_id, product_version_id) REFERENCES product (id, version_id) ON DELETE CASCADE ON UPDATE CASCADE
);

CREATE TABLE property_group_option (
  id BINARY(16) NOT NULL PRIMARY KEY,
  group_name VARCHAR(64) NOT NULL,
  name VARCHAR(255) NOT NULL
);

CREATE TABLE product_option (
  product_id BINARY(16) NOT NULL,
  product_version_id BINARY(16) NOT NULL,
  property_group_option_id BINARY(16) NOT NULL,
  PRIMARY KEY (product_id, product_version_id, property_group_option_id),
  FOREIGN KEY (product_id, product_version_id) REFERENCES product (id, version_id) ON DELETE CASCADE ON UPDATE CASCADE,
  FOREIGN KEY (property_group_option_id) REFERENCES property_group_option (id) ON DELETE CASCADE ON UPDATE CASCADE
);

CREATE TABLE product_review (
  id BINARY(16) NOT NULL PRIMARY KEY,
  product_id BINARY(16) NOT NULL,
  product_version_id BINARY(16) NOT NULL,
  points INT NOT NULL,
  status BOOL NOT NULL, -- 1 once it is approved
  FOREIGN KEY (product_id, product_version_id) REFERENCES product (id, version_id) ON DELETE CASCADE ON UPDATE CASCADE
);
