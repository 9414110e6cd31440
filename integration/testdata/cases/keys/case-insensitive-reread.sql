-- Reading the old key again finds the row under its new spelling.
CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT);
INSERT INTO t VALUES ('abc', 1);
-- @run
SET binlog_row_image = 'MINIMAL';
UPDATE t SET v = 2;
UPDATE t SET id = 'ABC';
-- @ids ABC
