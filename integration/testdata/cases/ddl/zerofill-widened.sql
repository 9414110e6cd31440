-- No stored value changes, but what SQL makes of it does.
-- @index {table: t, where: "CONCAT(number) LIKE '0000%'"}
CREATE TABLE t (id INT PRIMARY KEY, number INT(3) ZEROFILL);
INSERT INTO t VALUES (1, 1), (2, 77777);
-- @run
ALTER TABLE t MODIFY number INT(8) ZEROFILL;
-- @ids 1
