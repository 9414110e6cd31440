-- While the id has no unique key, a second row takes the document, and its delete removes it.
-- A first start without the key is refused, so the first copy comes before the key goes.
-- @alone
-- @index {table: t, id: [sku]}
CREATE TABLE t (id INT PRIMARY KEY, sku VARCHAR(9) NOT NULL UNIQUE);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
-- @run
-- @first-copy
ALTER TABLE t DROP KEY sku;
-- @pending
INSERT INTO t VALUES (3, 'a');
DELETE FROM t WHERE id = 3;
ALTER TABLE t ADD UNIQUE (sku);
-- @ids a b
-- @doc a {"id": 1}
