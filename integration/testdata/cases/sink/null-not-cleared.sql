-- A write replaces the document, where a merge would keep what was removed.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), j JSON);
INSERT INTO t VALUES (1, 'private', '{"a": 1, "b": 2}');
-- @run
UPDATE t SET v = NULL, j = '{"a": 1}';
-- @doc 1 {"v": null, "j": {"a": 1}}
-- @finds 0 {"match": {"v": "private"}}
