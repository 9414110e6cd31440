-- The binlog ordered this removal, so it is not held, however large.
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t SELECT i FROM {1..1500};
-- @run
TRUNCATE TABLE t;
-- @ids
