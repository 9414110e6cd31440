-- A TIMESTAMP is an instant, and a DATETIME is a reading of a wall clock.
CREATE TABLE t (id INT PRIMARY KEY, instant TIMESTAMP NULL, wall DATETIME);
-- @run
SET time_zone = '+08:00';
INSERT INTO t VALUES (1, '2024-06-01 08:00:00', '2024-06-01 08:00:00');
-- @doc 1 {"instant": "2024-06-01T00:00:00Z", "wall": "2024-06-01T08:00:00"}
