-- A transaction is never split across files, so offsets within one can wrap. At full size this one's do.
-- @alone server
-- @only mysql
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE ballast (b LONGBLOB) ENGINE = BLACKHOLE;
-- @run
BEGIN;
INSERT INTO t VALUES (1, 1);
-- @repeat-when-large 140
INSERT INTO ballast VALUES (REPEAT('x', 32 * 1024 * 1024));
UPDATE t SET v = 2;
COMMIT;
-- @sync
-- @kill
INSERT INTO t VALUES (2, 1);
-- @doc 1 {"v": 2}
