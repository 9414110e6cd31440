-- The changes are in a binlog that is gone.
-- @alone server
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @run
-- @stop
DELETE FROM t;
INSERT INTO t VALUES (2);
-- @purge
-- @start
-- @ids 2
