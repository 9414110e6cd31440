-- Three row events share one table map, and the connection breaks in the second.
-- @alone server
CREATE TABLE t (id INT PRIMARY KEY, body TEXT);
-- @run
-- @cut-after 14000
INSERT INTO t VALUES (1, REPEAT('a', 9000)), (2, REPEAT('b', 9000)), (3, REPEAT('c', 9000));
-- @await-fault
-- @lift
-- @ids 1 2 3
