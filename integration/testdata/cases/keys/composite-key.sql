-- Parts are in key order, and the separator and the escape inside a part cannot make two ids meet.
CREATE TABLE t (a VARCHAR(9), b VARCHAR(9), PRIMARY KEY (b, a));
-- @run
INSERT INTO t VALUES ('z', 'x:y'), ('y:z', 'x'), ('x:y', 'z'), ('x', 'y:z'), ('z2', 'x%3Ay'), ('z2', 'x:y');
-- @sync
DELETE FROM t WHERE a = 'z';
-- @ids x:y%3Az z:x%3Ay y%3Az:x x%253Ay:z2 x%3Ay:z2
