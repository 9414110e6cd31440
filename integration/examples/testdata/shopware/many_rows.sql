UPDATE product SET id = X'b0000000000000000000000000000005' WHERE id = @flask;
UPDATE product_manufacturer SET id = @fjell, name = 'Nordvik Fjell' WHERE id = @nordvik;
UPDATE product_manufacturer SET name = 'Fjell';
DELETE FROM property_group_option;
DELETE FROM product WHERE id = @jacket;
