-- Outside strict mode, NOT NULL turns nulls into zeros.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, NULL);
-- @run
SET sql_mode = '';
ALTER TABLE t MODIFY v INT NOT NULL;
-- @doc 1 {"v": 0}
