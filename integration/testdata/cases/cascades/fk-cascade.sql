-- Only the parent's rows are logged.
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, owner INT, friend INT,
  FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE,
  FOREIGN KEY (friend) REFERENCES parent (id) ON DELETE SET NULL);
-- @run
INSERT INTO parent VALUES (1), (2);
INSERT INTO t VALUES (10, 1, NULL), (20, 2, 1);
DELETE FROM parent WHERE id = 1;
UPDATE parent SET id = 3 WHERE id = 2;
-- @ids 20
-- @doc 20 {"owner": 3, "friend": null}
