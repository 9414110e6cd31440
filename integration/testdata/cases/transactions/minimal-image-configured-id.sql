-- The image of a deleted row has its primary key, and lacks the column that the id is made of.
-- @index {table: t, id: [sku]}
CREATE TABLE t (id INT PRIMARY KEY, sku CHAR(1) NOT NULL UNIQUE);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
-- @run
SET binlog_row_image = 'MINIMAL';
DELETE FROM t WHERE id = 1;
UPDATE t SET sku = 'c' WHERE id = 2;
-- @ids c
