-- REPLACE deletes the parent and puts it back. With checks off, a delete spares the children.
CREATE TABLE parent (id INT PRIMARY KEY, v INT);
CREATE TABLE t (id INT PRIMARY KEY, owner INT, FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE);
INSERT INTO parent VALUES (1, 0), (2, 0); INSERT INTO t VALUES (1, 1), (2, 2);
-- @run
REPLACE INTO parent VALUES (1, 1);
INSERT INTO t VALUES (3, 1);
SET foreign_key_checks = 0;
DELETE FROM parent WHERE id = 2;
-- @doc 2 {"owner": 2}
-- @doc 3 {"owner": 1}
