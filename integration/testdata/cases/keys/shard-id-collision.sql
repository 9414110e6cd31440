-- Two tables of one pattern have the same key.
-- @index {table: 'part_*'}
CREATE TABLE part_0 (id INT PRIMARY KEY, v CHAR(1));
CREATE TABLE part_1 LIKE part_0;
-- @run
INSERT INTO part_0 VALUES (1, 'a');
INSERT INTO part_1 VALUES (1, 'b');
DELETE FROM part_0;
-- @ids part_1:1
-- @doc part_1:1 {"v": "b"}
