-- A change of engine can lose every row.
-- @only mysql
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @run
ALTER TABLE t ENGINE = BLACKHOLE;
ALTER TABLE t ENGINE = InnoDB;
-- @ids
