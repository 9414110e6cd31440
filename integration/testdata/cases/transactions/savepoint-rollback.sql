-- A savepoint is not the end of a transaction.
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
BEGIN;
INSERT INTO t VALUES (1);
SAVEPOINT halfway;
INSERT INTO t VALUES (2);
ROLLBACK TO halfway;
INSERT INTO t VALUES (3);
COMMIT;
-- @ids 1 3
