-- The columns keep their number and types, and change their meaning.
CREATE TABLE t (id INT PRIMARY KEY, first_one CHAR(1), second_one CHAR(1));
-- @run
-- @stop
INSERT INTO t VALUES (1, 'a', 'b');
ALTER TABLE t DROP first_one, ADD third_one CHAR(1);
INSERT INTO t VALUES (2, 'B', 'C');
-- @start
-- @doc 1 {"second_one": "b", "third_one": null}
-- @doc 2 {"second_one": "B", "third_one": "C"}
