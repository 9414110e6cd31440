-- A definition that was read in the middle of a rebuild lacks the key. The rebuild's own statement has it read again.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @run
ALTER TABLE t DROP PRIMARY KEY;
-- @sleep 1s
SET sql_log_bin = 0;
ALTER TABLE t ADD PRIMARY KEY (id);
SET sql_log_bin = 1;
ALTER TABLE t ENGINE = InnoDB;
INSERT INTO t VALUES (2);
-- @ids 1 2
