-- Both statements change the row, and neither logs it.
CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(5,2));
INSERT INTO t VALUES (1, 1.26);
-- @run
ALTER TABLE t ADD stock INT NOT NULL DEFAULT 7;
-- @sync
ALTER TABLE t MODIFY price DECIMAL(5,1);
-- @doc 1 {"price": 1.3, "stock": 7}
