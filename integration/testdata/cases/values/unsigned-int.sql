-- The binlog has no sign in its values, and YEAR takes a place among the signedness bits.
CREATE TABLE t (id INT PRIMARY KEY, made YEAR, debt INT, u8 TINYINT UNSIGNED, u24 MEDIUMINT UNSIGNED, u32 INT UNSIGNED, u64 BIGINT UNSIGNED);
-- @run
INSERT INTO t VALUES (1, 2024, -1, 255, 16777215, 4294967295, 18446744073709551615);
-- @doc 1 {"made": 2024, "debt": -1, "u8": 255, "u24": 16777215, "u32": 4294967295, "u64": 18446744073709551615}
