-- Rows are logged at PREPARE, before anyone knows whether they will commit.
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
XA START '{db}a'; INSERT INTO t VALUES (1); XA END '{db}a'; XA PREPARE '{db}a';
XA ROLLBACK '{db}a';
-- @sync
XA START '{db}b'; INSERT INTO t VALUES (2); XA END '{db}b'; XA PREPARE '{db}b';
-- @sync
-- @kill
XA COMMIT '{db}b';
XA START '{db}c'; INSERT INTO t VALUES (3); XA END '{db}c'; XA COMMIT '{db}c' ONE PHASE;
-- @ids 2 3
