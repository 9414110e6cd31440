-- Any session may pack its whole transaction into one event.
-- @only mysql 8.0
CREATE TABLE t (id INT PRIMARY KEY, body TEXT);
-- @run
SET binlog_transaction_compression = ON;
INSERT INTO t VALUES (1, REPEAT('x', 2000));
BEGIN;
INSERT INTO t SELECT i + 1, REPEAT('y', 2000) FROM {1..100};
DELETE FROM t WHERE id > 2;
COMMIT;
-- @ids 1 2
