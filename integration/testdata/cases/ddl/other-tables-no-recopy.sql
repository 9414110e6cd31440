-- Statements that mention the table, or another of its name, without changing it.
-- @writes 0
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t SELECT i FROM {1..50};
-- @run
CREATE DATABASE {db}_other;
CREATE TABLE {db}_other.t LIKE t;
TRUNCATE {db}_other.t;
DROP DATABASE {db}_other;
CREATE VIEW seen AS SELECT * FROM t;
CREATE PROCEDURE unused() TRUNCATE TABLE t;
CREATE TEMPORARY TABLE t (id INT);
DROP TEMPORARY TABLE t;
