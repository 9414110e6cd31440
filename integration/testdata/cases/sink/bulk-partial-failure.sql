-- The request succeeds, and one of its items does not.
-- @index {table: t, mapping: {v: {type: integer}}}
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9));
-- @run
INSERT INTO t VALUES (1, '1'), (2, 'two'), (3, '3');
-- @ids 1 3
-- @parked 2
