-- A delete takes a whole subtree.
CREATE TABLE t (id INT PRIMARY KEY, above INT, FOREIGN KEY (above) REFERENCES t (id) ON DELETE CASCADE);
INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, NULL), (6, 5);
-- @run
INSERT INTO t VALUES (7, 4);
DELETE FROM t WHERE id = 1;
-- @ids 5 6
