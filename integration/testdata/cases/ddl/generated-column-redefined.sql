-- The column keeps its name and type, and every value changes.
CREATE TABLE t (id INT PRIMARY KEY, v INT AS (id + 1) VIRTUAL);
INSERT INTO t (id) VALUES (1);
-- @run
ALTER TABLE t MODIFY v INT AS (id + 10) VIRTUAL;
-- @doc 1 {"v": 11}
