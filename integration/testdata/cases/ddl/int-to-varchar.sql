-- The old mapping cannot hold the new values.
CREATE TABLE t (id INT PRIMARY KEY, code INT);
INSERT INTO t VALUES (1, 42);
-- @run
ALTER TABLE t MODIFY code VARCHAR(9);
INSERT INTO t VALUES (2, 'blue sky');
-- @doc 1 {"code": "42"}
-- @finds 1 {"match": {"code": "sky"}}
