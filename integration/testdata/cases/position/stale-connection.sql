-- The connections stay open and carry nothing. Only a timeout can tell.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
-- @silence
INSERT INTO t VALUES (1);
-- @ids 1
