-- One statement moves every key onto its neighbour's old one.
CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');
-- @run
UPDATE t SET id = id + 1 ORDER BY id DESC;
-- @ids 2 3 4
-- @doc 2 {"v": "a"}
