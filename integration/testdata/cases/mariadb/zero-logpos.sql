-- From version 11.4, events inside a transaction have no position.
-- @only mariadb
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
INSERT INTO t VALUES (1), (2);
-- @sync
-- @kill
INSERT INTO t VALUES (3);
-- @ids 1 2 3
