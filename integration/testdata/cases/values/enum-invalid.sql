-- Outside strict mode an unknown label is stored as index 0.
CREATE TABLE t (id INT PRIMARY KEY, state ENUM('on','off'));
-- @run
SET sql_mode = '';
INSERT INTO t VALUES (1, 'dimmed');
-- @doc 1 {"state": ""}
