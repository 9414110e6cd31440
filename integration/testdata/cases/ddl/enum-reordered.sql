-- The same index means another label before and after.
CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a','b'));
-- @run
INSERT INTO t VALUES (1, 'a');
ALTER TABLE t MODIFY e ENUM('c','b','a');
INSERT INTO t VALUES (2, 'c');
-- @doc 1 {"e": "a"}
-- @doc 2 {"e": "c"}
