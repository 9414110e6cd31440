-- The binlog holds edits of the value: three at once, then none.
-- @only mysql 8.0
CREATE TABLE t (id INT PRIMARY KEY, n INT, j JSON);
-- @run
INSERT INTO t VALUES (1, 0, JSON_OBJECT('a', 1, 'b', 1, 'c', 1, 'pad', REPEAT('x', 200)));
SET binlog_row_value_options = 'PARTIAL_JSON';
UPDATE t SET n = 1, j = JSON_REMOVE(JSON_SET(j, '$.a', 2, '$.b', 3), '$.c');
-- @sync
UPDATE t SET n = 2;
UPDATE t SET n = 3, j = JSON_REPLACE(j, '$.absent', 9);
-- @doc 1 {"n": 3}
