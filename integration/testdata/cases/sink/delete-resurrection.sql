-- A write is held up for longer than the engine remembers a delete.
-- @index {table: t, settings: {gc_deletes: 1s}}
-- @alone
CREATE TABLE t (id INT PRIMARY KEY, v INT);
-- @run
-- @hold
INSERT INTO t VALUES (1, 1), (2, 1);
-- @await-fault
DELETE FROM t;
INSERT INTO t VALUES (2, 2);
-- @sleep 3s
-- @lift
-- @ids 2
-- @doc 2 {"v": 2}
