-- The binlog has a virtual column as the writing session saw it, in its own time zone.
-- @only mysql 8.0
CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, day DATE AS (DATE(at)) VIRTUAL);
-- @run
SET time_zone = '+05:00';
INSERT INTO t (id, at) VALUES (1, '2024-01-02 04:00:00');
-- @doc 1 {"day": "2024-01-01"}
