-- InnoDB matches the members of an ENUM by their numbers, so the child does not spell its parent as the parent does.
CREATE TABLE parent (id ENUM('a', 'b') PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, owner ENUM('x', 'y'), FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE);
INSERT INTO parent VALUES ('a'), ('b'); INSERT INTO t VALUES (1, 'x'), (2, 'y');
-- @run
DELETE FROM parent WHERE id = 'a';
-- @ids 2
