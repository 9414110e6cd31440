-- The where names only a column that is generated, in two steps, from the one that the cascade clears.
-- @only mysql 8.0
-- @index {table: t, where: orphan = 1, columns: [id]}
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, owner INT, owned INT AS (owner IS NOT NULL) VIRTUAL, orphan INT AS (1 - owned) VIRTUAL,
  FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE SET NULL);
INSERT INTO parent VALUES (1), (2); INSERT INTO t (id, owner) VALUES (1, 1), (2, 2), (3, NULL);
-- @run
DELETE FROM parent WHERE id = 1;
-- @ids 1 3
