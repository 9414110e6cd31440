UPDATE catalog_product_entity_decimal SET value = value * 1.1;
DELETE FROM eav_attribute WHERE attribute_id = 5;
DELETE FROM eav_attribute WHERE attribute_code IN ('color', 'price');
CREATE OR REPLACE VIEW product_text_de AS
  SELECT v.entity_id, a.attribute_code, v.value FROM catalog_product_entity_varchar v JOIN eav_attribute a USING (attribute_id) WHERE v.store_id = 0;
UPDATE catalog_product_entity_varchar SET value = UPPER(value);
DELETE FROM catalog_category_entity;
