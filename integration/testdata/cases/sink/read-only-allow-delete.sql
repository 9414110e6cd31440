-- The block that a full disk sets answers with another status. The waiting changes survive a kill.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- @run
-- @block read_only_allow_delete
INSERT INTO t VALUES (2);
DELETE FROM t WHERE id = 1;
-- @pending
-- @kill
-- @lift
-- @ids 2
