-- The same bits mean another number, and then larger ones arrive.
CREATE TABLE t (id INT PRIMARY KEY, v TINYINT);
INSERT INTO t VALUES (1, 100);
-- @run
ALTER TABLE t MODIFY v TINYINT UNSIGNED;
INSERT INTO t VALUES (2, 200);
ALTER TABLE t MODIFY v BIGINT;
INSERT INTO t VALUES (3, 9000000000);
-- @doc 2 {"v": 200}
-- @finds 1 {"range": {"v": {"gt": 8000000000}}}
