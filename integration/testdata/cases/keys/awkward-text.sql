-- A key of one part is the id as it is, whatever it holds.
CREATE TABLE t (id VARCHAR(20) CHARSET latin1 PRIMARY KEY, v INT);
INSERT INTO t VALUES ('a:b%', 1), ('é/?#', 1), ('"\\''', 1), ('a\nb', 1), ('..', 1);
-- @run
SET binlog_row_image = 'MINIMAL';
UPDATE t SET v = 2;
-- @doc a:b% {"v": 2}
-- @doc é/?# {"v": 2}
