INSERT INTO eav_attribute VALUES (1, 'name', 0), (2, 'status', 0), (3, 'price', 0), (4, 'color', 1), (5, 'material', 1);
INSERT INTO eav_attribute_option_value VALUES (1, 11, 0, 'Red'), (2, 11, 2, 'Rot'), (3, 12, 0, 'Green'), (4, 21, 0, 'Wool');

INSERT INTO catalog_product_entity VALUES (1, 'SCARF'), (2, 'KETTLE'), (3, 'LAMP'), (4, 'STOOL');

INSERT INTO catalog_product_entity_varchar VALUES
  (1, 1, 1, 0, 'Scarf'), (2, 1, 1, 2, 'Schal'), (3, 2, 1, 0, 'Kettle'), (4, 3, 1, 0, 'Lamp'), (5, 4, 1, 0, 'Stool');

-- Status 1 is enabled, and 2 is disabled. The lamp is disabled only in the German store.
INSERT INTO catalog_product_entity_int VALUES
  (1, 1, 2, 0, 1), (2, 2, 2, 0, 1), (3, 3, 2, 0, 1), (4, 3, 2, 2, 2), (5, 4, 2, 0, 1),
  (6, 1, 4, 0, 11), (7, 1, 5, 0, 21), (8, 2, 4, 0, 12);

INSERT INTO catalog_product_entity_decimal VALUES (1, 1, 3, 0, 30), (2, 1, 3, 2, 27.5), (3, 2, 3, 0, 45), (4, 3, 3, 0, 60);

-- The stool is not sold on website 1.
INSERT INTO catalog_product_website VALUES (1, 1), (1, 2), (2, 1), (3, 1), (4, 2);

INSERT INTO catalog_category_entity VALUES (1, 0), (2, 1), (3, 1), (4, 3);
INSERT INTO catalog_category_product VALUES (2, 1, 0), (4, 2, 0), (3, 3, 0);
