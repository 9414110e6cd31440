-- The process dies with one of a transaction's three row events read.
-- @alone server
CREATE TABLE t (id INT PRIMARY KEY, body TEXT);
-- @run
-- @cut-after 14000
INSERT INTO t VALUES (1, REPEAT('a', 9000)), (2, REPEAT('b', 9000)), (3, REPEAT('c', 9000));
-- @await-fault
-- @kill
-- @lift
-- @ids 1 2 3
