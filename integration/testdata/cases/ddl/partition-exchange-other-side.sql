-- The synced table is named only at the end of a statement about another.
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE history (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN MAXVALUE);
INSERT INTO t VALUES (1); INSERT INTO history VALUES (2);
-- @run
ALTER TABLE history EXCHANGE PARTITION p WITH TABLE t;
-- @ids 2
