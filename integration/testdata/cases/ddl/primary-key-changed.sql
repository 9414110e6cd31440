-- Every document gets another id.
CREATE TABLE t (id INT PRIMARY KEY, region CHAR(2) NOT NULL);
INSERT INTO t VALUES (1, 'eu'), (2, 'us');
-- @run
ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (region, id);
INSERT INTO t VALUES (1, 'us');
DELETE FROM t WHERE id = 2;
-- @ids eu:1 us:1
