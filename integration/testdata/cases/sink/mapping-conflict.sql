-- No one mapping could hold these values, so JSON gets none.
CREATE TABLE t (id INT PRIMARY KEY, j JSON);
-- @run
INSERT INTO t VALUES (1, '{"k": {"n": 1}}'), (2, '{"k": "text"}'), (3, '[1, {"a": 2}]'), (4, '{"": 1}');
-- @ids 1 2 3 4
