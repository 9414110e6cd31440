-- Rows and statements are compressed one event at a time.
-- @only mariadb
-- @alone server
SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;
CREATE TABLE t (id INT PRIMARY KEY, body TEXT);
-- @run
INSERT INTO t VALUES (1, REPEAT('x', 2000));
-- @sync
ALTER TABLE t ADD n INT DEFAULT 3;
-- @doc 1 {"n": 3}
