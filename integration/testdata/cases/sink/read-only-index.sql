-- A block is no fault of the rows: they wait, and none is parked.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @run
-- @block write
INSERT INTO t VALUES (2);
DELETE FROM t WHERE id = 1;
-- @pending
-- @lift
-- @ids 2
