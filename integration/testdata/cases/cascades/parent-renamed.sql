-- The foreign key follows its parent to a new name and a new column order.
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, owner INT, FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE);
INSERT INTO parent VALUES (1), (2); INSERT INTO t VALUES (1, 1), (2, 2);
-- @run
RENAME TABLE parent TO owners;
ALTER TABLE owners ADD before_id INT DEFAULT 2 FIRST;
-- @sync
DELETE FROM owners WHERE id = 1;
-- @ids 2
