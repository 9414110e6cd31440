-- Each kind of date as a key: copied, streamed, and read again by key.
CREATE TABLE t (d DATE, dt DATETIME(3), ts TIMESTAMP DEFAULT '2001-01-01', tm TIME(1), v INT, PRIMARY KEY (d, dt, ts, tm));
SET time_zone = '+02:00';
INSERT INTO t VALUES ('2024-02-29', '2024-02-29 08:00:00.12', '2024-02-29 08:00:00', '-01:00:00', 1), ('1000-01-01', '9999-01-01', '2000-01-01', 0, 0);
-- @run
DELETE FROM t WHERE v = 0;
SET binlog_row_image = 'MINIMAL';
UPDATE t SET v = 2;
-- @finds 1 {"term": {"v": 2}}
