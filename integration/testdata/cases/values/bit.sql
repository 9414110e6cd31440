-- One bit is a boolean, and more are an unsigned number.
CREATE TABLE t (id INT PRIMARY KEY, flag BIT(1), some BIT(12), full BIT(64));
-- @run
INSERT INTO t VALUES (1, 0, 258, 0xFFFFFFFFFFFFFFFF), (2, 1, 0, 0);
-- @doc 1 {"flag": false, "some": 258, "full": 18446744073709551615}
-- @doc 2 {"flag": true, "some": 0, "full": 0}
