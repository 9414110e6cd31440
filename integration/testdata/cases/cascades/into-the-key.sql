-- The cascade changes a part of the child's own key, and with it the id.
CREATE TABLE parent (a INT, b BINARY(2), PRIMARY KEY (a, b));
CREATE TABLE t (a INT, b BINARY(2), line INT, PRIMARY KEY (a, b, line), FOREIGN KEY (a, b) REFERENCES parent (a, b) ON UPDATE CASCADE);
INSERT INTO parent VALUES (1, x'AA00'), (1, x'BB00'); INSERT INTO t VALUES (1, x'AA00', 1), (1, x'AA00', 2), (1, x'BB00', 1);
-- @run
UPDATE parent SET a = 2 WHERE b = x'AA00';
-- @ids 2:aa00:1 2:aa00:2 1:bb00:1
