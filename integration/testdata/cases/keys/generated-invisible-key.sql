-- The server adds a key to a table that has none.
-- @only mysql 8.0
SET sql_generate_invisible_primary_key = ON;
CREATE TABLE t (v INT);
-- @run
INSERT INTO t VALUES (7), (7);
DELETE FROM t ORDER BY my_row_id LIMIT 1;
-- @doc 2 {"my_row_id": 2, "v": 7}
