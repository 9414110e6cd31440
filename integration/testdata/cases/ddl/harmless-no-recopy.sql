-- None of these changes a value, so only the update is written.
-- @writes 1
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t SELECT i, i FROM {1..50};
-- @run
CREATE INDEX by_v ON t (v);
-- @sync
ALTER TABLE t DROP INDEX by_v, ADD UNIQUE KEY pair (v, id), COMMENT = 'truncate table t', ALTER v SET DEFAULT 3;
-- @sync
OPTIMIZE TABLE t;
ANALYZE TABLE t;
-- @sync
UPDATE t SET v = 0 WHERE id = 1;
