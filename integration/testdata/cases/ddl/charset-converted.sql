-- The same bytes mean other text before and after.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)) CHARSET latin1;
-- @run
INSERT INTO t VALUES (1, 'é');
ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4;
INSERT INTO t VALUES (2, 'é🙂');
-- @doc 1 {"v": "é"}
-- @doc 2 {"v": "é🙂"}
