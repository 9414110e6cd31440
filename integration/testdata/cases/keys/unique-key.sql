-- Without a primary key, a unique key without nulls serves.
CREATE TABLE t (maybe INT, code VARCHAR(9) NOT NULL, v INT, UNIQUE (maybe), UNIQUE (code));
INSERT INTO t VALUES (NULL, 'a', 1), (NULL, 'b', 1);
-- @run
UPDATE t SET v = 2 WHERE code = 'a';
DELETE FROM t WHERE code = 'b';
-- @ids a
