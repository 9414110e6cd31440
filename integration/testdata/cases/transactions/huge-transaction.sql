-- One transaction of many events, with a kill soon after it.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY, body TEXT);
-- @run
INSERT INTO t SELECT i, REPEAT('x', 200) FROM {1..50000};
-- @sleep 200ms
-- @kill
-- @finds 50000 {"match_all": {}}
