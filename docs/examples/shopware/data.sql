-- The rule names the first four of these ids.
SET @live = X'11111111111111111111111111111111', @storefront = X'55555555555555555555555555555555',
  @english = X'eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee', @german = X'dddddddddddddddddddddddddddddddd',
  @draft = X'22222222222222222222222222222222',
  @nordvik = X'a0000000000000000000000000000001', @fjell = X'a0000000000000000000000000000002',
  @jacket = X'b0000000000000000000000000000001', @jacket_s = X'b0000000000000000000000000000002',
  @jacket_l = X'b0000000000000000000000000000003', @flask = X'b0000000000000000000000000000004',
  @small = X'c0000000000000000000000000000001', @large = X'c0000000000000000000000000000002',
  @blue = X'c0000000000000000000000000000003';

INSERT INTO product_manufacturer VALUES (@nordvik, @live, 'Nordvik'), (@fjell, @live, 'Fjell');

INSERT INTO product VALUES
  (@jacket, @live, NULL, NULL, @nordvik, @live, 'JACKET', 1, 0, '{"gross": 120.00}'),
  (@jacket_s, @live, @jacket, @live, NULL, NULL, 'JACKET.S', NULL, 4, NULL),
  (@jacket_l, @live, @jacket, @live, NULL, NULL, 'JACKET.L', NULL, 9, '{"gross": 129.00}'),
  (@flask, @live, NULL, NULL, @fjell, @live, 'FLASK', 1, 30, '{"gross": 19.90}'),
  (@flask, @draft, NULL, NULL, @fjell, @live, 'FLASK', 1, 30, '{"gross": 14.90}');

INSERT INTO product_translation VALUES
  (@jacket, @live, @english, 'Rain jacket'), (@jacket, @live, @german, 'Regenjacke'),
  (@jacket_l, @live, @german, 'Regenjacke, lang'),
  (@flask, @live, @english, 'Steel flask'), (@flask, @draft, @german, 'Stahlflasche');

INSERT INTO product_visibility VALUES (@jacket, @live, @storefront, 30), (@flask, @live, @storefront, 30);

INSERT INTO property_group_option VALUES (@small, 'size', 'S'), (@large, 'size', 'L'), (@blue, 'colour', 'Blue');
INSERT INTO product_option VALUES (@jacket_s, @live, @small), (@jacket_s, @live, @blue), (@jacket_l, @live, @large);

INSERT INTO product_review VALUES
  (X'f0000000000000000000000000000001', @jacket, @live, 5, 1),
  (X'f0000000000000000000000000000002', @jacket, @live, 4, 1),
  (X'f0000000000000000000000000000003', @flask, @live, 1, 0);
