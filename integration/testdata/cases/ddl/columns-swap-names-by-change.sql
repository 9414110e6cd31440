-- Two columns of one type change names, and then places. MySQL 5.7 has only CHANGE for that.
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);
INSERT INTO t VALUES (1, 10, 20);
-- @run
ALTER TABLE t CHANGE a b INT, CHANGE b a INT;
INSERT INTO t (id, a, b) VALUES (2, 1, 2);
ALTER TABLE t MODIFY a INT FIRST;
INSERT INTO t (id, a, b) VALUES (3, 3, 4);
-- @doc 1 {"a": 20, "b": 10}
-- @doc 2 {"a": 1, "b": 2}
-- @doc 3 {"a": 3, "b": 4}
