-- The id is not the primary key, and passes from one row to another.
-- @index {table: t, id: [sku]}
CREATE TABLE t (id INT PRIMARY KEY, sku VARCHAR(9) NOT NULL UNIQUE);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
-- @run
BEGIN;
UPDATE t SET sku = 'c' WHERE id = 1;
UPDATE t SET sku = 'a' WHERE id = 2;
COMMIT;
-- @ids a c
-- @doc a {"id": 2}
