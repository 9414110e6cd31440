-- Clearing the old rows must spare one that came after.
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1), (2);
-- @run
TRUNCATE t;
INSERT INTO t VALUES (2);
-- @ids 2
