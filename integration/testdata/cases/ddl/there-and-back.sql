-- Two statements restore the definition, but not the digits.
CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(5,2));
INSERT INTO t VALUES (1, 1.26);
-- @run
ALTER TABLE t MODIFY v DECIMAL(5,0);
ALTER TABLE t MODIFY v DECIMAL(5,2);
-- @doc 1 {"v": 1}
