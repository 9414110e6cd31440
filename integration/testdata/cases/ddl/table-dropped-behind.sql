-- The binlog has rows of a table that is gone when they are read.
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
-- @stop
CREATE TABLE passing (id INT PRIMARY KEY);
INSERT INTO passing VALUES (5);
DROP TABLE passing;
INSERT INTO t VALUES (1);
-- @start
-- @ids 1
