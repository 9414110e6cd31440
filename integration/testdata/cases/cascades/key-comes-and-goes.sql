-- Seen from behind, both tables have the same definitions before and after.
CREATE TABLE parent (id INT PRIMARY KEY, lot INT, KEY (lot));
CREATE TABLE t (id INT PRIMARY KEY, owner INT, FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE);
INSERT INTO parent VALUES (1, 1), (2, NULL); INSERT INTO t VALUES (1, 1), (2, 2);
-- @run
CREATE TABLE lots (id INT PRIMARY KEY);
INSERT INTO lots VALUES (1);
ALTER TABLE parent ADD CONSTRAINT passing FOREIGN KEY (lot) REFERENCES lots (id) ON DELETE CASCADE;
DELETE FROM lots;
ALTER TABLE parent DROP FOREIGN KEY passing;
DROP TABLE lots;
-- @ids 2
