-- A retried write must not land on top of a later one.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY, v INT);
-- @run
-- @reject 1
INSERT INTO t VALUES (1, 1), (2, 1);
UPDATE t SET v = 2 WHERE id = 1;
-- @await-fault
-- @doc 1 {"v": 2}
-- @doc 2 {"v": 1}
