-- The index is empty while the table is gone, and follows the next table of that name.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1);
-- @run
DROP TABLE t;
-- @sync
CREATE TABLE t (w CHAR(1), id INT PRIMARY KEY);
INSERT INTO t VALUES ('w', 2);
-- @ids 2
