-- Two pipelines read one table, and neither pushes the other off the server.
-- @alone
CREATE TABLE t (id INT PRIMARY KEY);
-- @run
-- @second-pipeline
INSERT INTO t VALUES (1);
-- @ids 1
