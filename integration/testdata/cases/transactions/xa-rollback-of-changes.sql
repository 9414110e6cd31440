-- An update and a delete that are prepared and then undone leave the documents as they were.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1), (2, 1);
-- @run
XA START '{db}'; UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2; XA END '{db}'; XA PREPARE '{db}';
XA ROLLBACK '{db}';
-- @doc 1 {"v": 1}
-- @doc 2 {"v": 1}
