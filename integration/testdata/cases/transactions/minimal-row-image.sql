-- A column that the image leaves out is not null.
CREATE TABLE t (id INT PRIMARY KEY, preset INT DEFAULT 7, n INT, body TEXT);
-- @run
SET binlog_row_image = 'MINIMAL';
INSERT INTO t (id, body) VALUES (1, 'keep'), (2, 'move'), (3, 'drop');
UPDATE t SET n = 1;
UPDATE t SET id = 4 WHERE id = 2;
DELETE FROM t WHERE id = 3;
-- @sync
SET binlog_row_image = 'NOBLOB';
UPDATE t SET n = 2;
-- @ids 1 4
-- @doc 1 {"preset": 7, "n": 2, "body": "keep"}
