-- A unique key on long text adds a column that only the binlog shows.
-- @only mariadb
CREATE TABLE t (id INT PRIMARY KEY, v TEXT, UNIQUE (v));
-- @run
INSERT INTO t VALUES (1, 'a');
-- @doc 1 {"id": 1, "v": "a"}
