-- REPLACE and ON DUPLICATE KEY reach a row through its second key, and change its first.
CREATE TABLE t (id INT PRIMARY KEY, code CHAR(1) UNIQUE);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
-- @run
REPLACE INTO t VALUES (3, 'a');
INSERT INTO t VALUES (9, 'b') ON DUPLICATE KEY UPDATE id = 4;
-- @ids 3 4
