SELECT q.*,
  COALESCE((SELECT JSON_OBJECTAGG(o.group_name, o.name) FROM product_option x JOIN property_group_option o ON o.id = x.property_group_option_id
    WHERE x.product_id = q.id AND x.product_version_id = q.version_id), '{}') AS options
FROM ({sql}) q
