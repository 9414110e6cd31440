-- A session logs statements in place of rows.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE bystander (id INT);
INSERT INTO t VALUES (1, 0), (2, 0);
-- @run
SET binlog_format = 'STATEMENT';
INSERT INTO bystander VALUES (2);
UPDATE t SET v = 1;
-- @sync
DELETE victim FROM bystander JOIN t AS victim USING (id);
-- @ids 1
-- @doc 1 {"v": 1}
