-- Such a table's changes end in a COMMIT statement, and survive a rollback.
CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MyISAM;
-- @run
INSERT INTO t VALUES (1);
BEGIN;
INSERT INTO t VALUES (2);
ROLLBACK;
-- @ids 1 2
