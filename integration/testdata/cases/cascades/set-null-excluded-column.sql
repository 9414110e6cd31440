-- One foreign key refers to a unique column, and the other is not in the document.
-- @index {table: t, exclude: [owner]}
CREATE TABLE parent (id INT PRIMARY KEY, code INT UNIQUE);
CREATE TABLE t (id INT PRIMARY KEY, owner INT, code INT,
  FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE, FOREIGN KEY (code) REFERENCES parent (code) ON UPDATE SET NULL);
INSERT INTO parent VALUES (1, 10), (2, 20); INSERT INTO t VALUES (1, 1, NULL), (2, 2, 20);
-- @run
DELETE FROM parent WHERE id = 1;
UPDATE parent SET code = 21;
-- @ids 2
-- @doc 2 {"code": null}
