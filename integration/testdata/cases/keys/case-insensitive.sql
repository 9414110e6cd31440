-- MySQL finds these keys equal, and the engine does not.
CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT);
INSERT INTO t VALUES ('abc', 1), ('e', 1), ('pad', 1);
-- @run
UPDATE t SET id = 'ABC' WHERE id = 'abc';
REPLACE INTO t VALUES ('é', 2);
UPDATE t SET id = 'pad ' WHERE id = 'pad';
-- @doc ABC {"v": 1}
-- @doc é {"v": 2}
