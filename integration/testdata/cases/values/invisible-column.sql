-- SELECT * leaves such a column out, and the binlog has it.
-- @only mysql 8.0, mariadb
CREATE TABLE t (id INT PRIMARY KEY, hidden INT DEFAULT 4 INVISIBLE, shown INT);
-- @run
INSERT INTO t VALUES (1, 2);
-- @doc 1 {"hidden": 4, "shown": 2}
