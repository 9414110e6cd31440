-- The swap takes two statements, and for a while no table has the name.
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE fresh LIKE t;
INSERT INTO t VALUES (1); INSERT INTO fresh VALUES (2);
-- @run
ALTER TABLE t RENAME TO retired;
ALTER TABLE fresh ADD v INT DEFAULT 3, RENAME AS t;
-- @ids 2
