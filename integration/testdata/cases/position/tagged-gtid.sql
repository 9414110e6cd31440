-- A tagged GTID is an event of its own type, and must survive in the stored position.
-- @only mysql 8.3
-- @alone gtid
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
SET gtid_next = 'AUTOMATIC:nightly';
INSERT INTO t VALUES (1);
SET gtid_next = 'AUTOMATIC';
-- @sync
-- @kill
INSERT INTO t VALUES (2);
-- @ids 1 2
