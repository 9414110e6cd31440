-- Statements that only MariaDB has, each of which removes rows.
-- @only mariadb
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1), (2, 1);
-- @run
ALTER IGNORE TABLE t ADD UNIQUE (v);
-- @sync
SET STATEMENT lock_wait_timeout = 60 FOR TRUNCATE t;
-- @sync
INSERT INTO t VALUES (3, 3);
CREATE OR REPLACE TABLE t (id INT PRIMARY KEY) SELECT 4 AS id;
-- @ids 4
