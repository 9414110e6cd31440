-- The definition ends as it began, and the values are gone.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 5);
-- @run
ALTER TABLE t DROP v, ADD v INT;
-- @doc 1 {"v": null}
