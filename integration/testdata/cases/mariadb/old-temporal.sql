-- In the old format the binlog does not say how long a fraction is.
-- @only mariadb
-- @alone server
SET GLOBAL mysql56_temporal_format = OFF;
CREATE TABLE t (id INT PRIMARY KEY, dt DATETIME(6), tm TIME(3), whole DATETIME);
-- @run
INSERT INTO t VALUES (1, '2024-01-02 03:04:05.000006', '-01:02:03.004', '2024-01-02 03:04:05');
-- @doc 1 {"dt": "2024-01-02T03:04:05.000006", "tm": "-01:02:03.004", "whole": "2024-01-02T03:04:05"}
