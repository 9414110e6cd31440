-- A comment can hide a statement's first word, hold live code, or only look like it.
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @run
/* release 7 */ TRUNCATE /* not u */ TABLE t;
INSERT INTO t VALUES (2);
-- @sync
/*!50100 ALTER TABLE t ADD a INT */;
-- @sync
ALTER TABLE t ADD b INT COMMENT 'DROP TABLE t; --' /*!99999 , DROP a */;
INSERT INTO t VALUES (3, 4, 5);
-- @ids 2 3
-- @doc 2 {"a": null, "b": null}
-- @doc 3 {"a": 4, "b": 5}
