-- A cascade costs the rows that it hit, not the table.
-- @writes 12
CREATE TABLE parent (id INT PRIMARY KEY, name CHAR(1));
CREATE TABLE t (id INT PRIMARY KEY, owner INT, FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO parent SELECT i, 'a' FROM {1..100};
INSERT INTO t SELECT i, 1 + i % 100 FROM {1..200};
-- @run
UPDATE parent SET name = 'b';
DELETE FROM parent WHERE id = 1;
UPDATE parent SET id = 500 WHERE id = 2;
-- @finds 2 {"term": {"owner": 500}}
