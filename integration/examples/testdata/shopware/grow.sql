CREATE TEMPORARY TABLE ids AS SELECT i, CAST(UNHEX(LPAD(HEX(i), 32, '0')) AS BINARY(16)) AS id, CAST(UNHEX(LPAD(HEX(fifth), 32, '0')) AS BINARY(16)) AS fifth FROM numbers;
INSERT INTO product_manufacturer SELECT id, @live, CONCAT('Maker ', i) FROM ids WHERE id = fifth;
INSERT INTO property_group_option SELECT id, 'size', i FROM ids WHERE id = fifth;
INSERT INTO product SELECT id, @live, NULL, NULL, id, @live, CONCAT('P', i), 1, 0, '{"gross": 10}' FROM ids WHERE id = fifth;
INSERT INTO product SELECT id, @live, fifth, @live, NULL, NULL, CONCAT('P', i), NULL, i % 9, NULL FROM ids WHERE id <> fifth;
INSERT INTO product_translation SELECT id, @live, IF(id = fifth, @english, @german), CONCAT('Product ', i) FROM ids;
INSERT INTO product_visibility SELECT id, @live, @storefront, 30 FROM ids WHERE id = fifth;
INSERT INTO product_option SELECT id, @live, fifth FROM ids WHERE id <> fifth;
INSERT INTO product_review SELECT id, fifth, @live, 1 + i % 5, 1 FROM ids WHERE i % 3 = 0;
