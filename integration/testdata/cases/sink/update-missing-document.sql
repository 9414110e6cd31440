-- An update brings back the whole of a document that someone removed.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY, changed INT, kept INT);
INSERT INTO t VALUES (1, 1, 1);
-- @run
-- @delete-document 1
UPDATE t SET changed = 2;
-- @doc 1 {"changed": 2, "kept": 1}
