-- A vector is an array of floats.
-- @only mysql 9.0
CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(3), after_it VARCHAR(3) CHARSET latin1);
-- @run
INSERT INTO t VALUES (1, STRING_TO_VECTOR('[0.1, -2, 1234567]'), 'é');
-- @doc 1 {"v": [0.1, -2, 1234567], "after_it": "é"}
