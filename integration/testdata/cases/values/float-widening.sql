-- SELECT prints a FLOAT with six digits, and widening it to a double invents more.
CREATE TABLE t (id INT PRIMARY KEY, f FLOAT, d DOUBLE);
-- @run
INSERT INTO t VALUES (1, 0.1, 0.1), (2, 1234567, 1.7976931348623157e308), (3, 16777216, 5e-324), (4, -3.4028234e38, 1e21);
-- @doc 1 {"f": 0.1, "d": 0.1}
-- @doc 2 {"f": 1234567, "d": 1.7976931348623157e308}
-- @doc 3 {"f": 16777216, "d": 5e-324}
