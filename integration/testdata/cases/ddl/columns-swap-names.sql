-- Two columns of one type change names, and then places.
-- @only mysql 8.0, mariadb
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);
INSERT INTO t VALUES (1, 10, 20);
-- @run
ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a;
INSERT INTO t (id, a, b) VALUES (2, 1, 2);
ALTER TABLE t MODIFY a INT FIRST;
INSERT INTO t (id, a, b) VALUES (3, 3, 4);
-- @doc 1 {"a": 20, "b": 10}
-- @doc 2 {"a": 1, "b": 2}
-- @doc 3 {"a": 3, "b": 4}
