-- The key ends in zeros, which the copy sees and the binlog drops.
CREATE TABLE t (id BINARY(16) PRIMARY KEY, v INT);
INSERT INTO t VALUES (x'FFEEDDCCBBAA49888766554433220000', 1);
-- @run
UPDATE t SET v = 2;
-- @ids ffeeddccbbaa49888766554433220000
-- @doc ffeeddccbbaa49888766554433220000 {"v": 2}
