-- Two rows fit a request only one at a time, and one never does.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY, body LONGTEXT);
-- @run
-- @limit 1048576
INSERT INTO t VALUES (1, REPEAT('a', 700000)), (2, REPEAT('b', 700000)), (3, REPEAT('c', 2000000)), (4, 'd');
-- @ids 1 2 4
-- @parked 3
