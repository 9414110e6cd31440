-- A negative TIME borrows from its seconds to store its fraction.
CREATE TABLE t (id INT PRIMARY KEY, a TIME, b TIME(2), c TIME(4), d TIME(6));
-- @run
INSERT INTO t VALUES (1, '-838:59:59', '-00:00:00.01', '-01:00:00.5', '-00:00:01.000001'), (2, '838:59:59', 0, 0, '100:00:00.1');
-- @doc 1 {"a": "-838:59:59", "b": "-00:00:00.01", "c": "-01:00:00.5000", "d": "-00:00:01.000001"}
