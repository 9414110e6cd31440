-- Columns that the index leaves out may come, change and go.
-- @index {table: t, columns: [id, v]}
-- @writes 1
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t SELECT i, i FROM {1..50};
-- @run
ALTER TABLE t ADD note INT DEFAULT 1 FIRST;
-- @sync
ALTER TABLE t MODIFY note VARCHAR(9);
-- @sync
UPDATE t SET v = 0 WHERE id = 1;
-- @sync
ALTER TABLE t DROP note;
-- @doc 1 {"id": 1, "v": 0}
