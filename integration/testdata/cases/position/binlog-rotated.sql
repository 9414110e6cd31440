-- The position crosses files, some of them empty.
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
INSERT INTO t VALUES (1);
FLUSH BINARY LOGS;
FLUSH BINARY LOGS;
-- @sync
-- @kill
INSERT INTO t VALUES (2);
-- @ids 1 2
