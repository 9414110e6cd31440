-- The documents were written before the foreign key existed.
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, owner INT);
INSERT INTO parent VALUES (1), (2); INSERT INTO t VALUES (1, 1), (2, 2);
-- @run
ALTER TABLE t ADD FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE;
DELETE FROM parent WHERE id = 1;
-- @ids 2
