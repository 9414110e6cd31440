-- The statement names no table.
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @run
DROP DATABASE {db};
-- @sync
CREATE DATABASE {db} CHARACTER SET utf8mb4;
CREATE TABLE {db}.t (id INT PRIMARY KEY);
INSERT INTO {db}.t VALUES (2);
-- @ids 2
