-- The mapping remembers a column that was dropped.
CREATE TABLE t (id INT PRIMARY KEY, v DATE);
INSERT INTO t VALUES (1, '2024-01-01');
-- @run
ALTER TABLE t DROP v;
-- @sync
ALTER TABLE t ADD v JSON;
UPDATE t SET v = '{"a": 1}';
-- @doc 1 {"v": {"a": 1}}
