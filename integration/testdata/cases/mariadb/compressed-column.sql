-- Such a column has a type of its own in the binlog, in a synced table or not.
-- @only mariadb
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(500) COMPRESSED, b BLOB COMPRESSED);
CREATE TABLE bystander (v VARCHAR(500) COMPRESSED);
-- @run
INSERT INTO bystander VALUES (REPEAT('x', 400));
INSERT INTO t VALUES (1, REPEAT('x', 400), REPEAT('y', 400)), (2, 'short', '');
-- @doc 2 {"v": "short", "b": ""}
