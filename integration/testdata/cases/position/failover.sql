-- Transactions arrive under another server's UUID.
-- @only mysql
-- @alone gtid
CREATE TABLE t (id INT PRIMARY KEY, v INT);
-- @run
INSERT INTO t VALUES (1, 1);
SET gtid_next = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1';
INSERT INTO t VALUES (2, 1);
SET gtid_next = 'AUTOMATIC';
-- @sync
-- @kill
UPDATE t SET v = 2;
-- @doc 1 {"v": 2}
-- @doc 2 {"v": 2}
