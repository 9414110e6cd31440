-- A write that cannot be undone makes the server log the undone rows, and the rollback after them.
-- @alone server
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE audit (id INT) ENGINE = MyISAM;
-- @run
BEGIN;
INSERT INTO t VALUES (1);
SAVEPOINT halfway;
INSERT INTO t VALUES (2);
INSERT INTO audit VALUES (2);
ROLLBACK TO halfway;
COMMIT;
-- @ids 1
