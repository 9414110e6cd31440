-- A table that is dropped, emptied or renamed takes only its own documents away.
-- @index {table: 'part_*'}
CREATE TABLE part_1 (id INT PRIMARY KEY);
CREATE TABLE part_10 LIKE part_1;
CREATE TABLE part_2 LIKE part_1;
CREATE TABLE part_3 LIKE part_1;
CREATE TABLE part_4 LIKE part_1;
INSERT INTO part_1 VALUES (1); INSERT INTO part_10 VALUES (1); INSERT INTO part_2 VALUES (1); INSERT INTO part_3 VALUES (1); INSERT INTO part_4 VALUES (1);
-- @run
DROP TABLE part_1;
TRUNCATE part_2;
RENAME TABLE part_3 TO archive, part_4 TO part_5;
-- @ids part_10:1 part_5:1
