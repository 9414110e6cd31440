-- The statement has no columns, and the table that had them is gone.
-- @index {table: 'part_*', id: [id]}
CREATE TABLE part_0 (id INT UNSIGNED PRIMARY KEY, e ENUM('a','b'));
-- @run
CREATE TABLE model LIKE part_0;
CREATE TABLE part_1 LIKE model;
INSERT INTO part_1 VALUES (4000000000, 'b');
DROP TABLE model;
-- @doc 4000000000 {"e": "b"}
