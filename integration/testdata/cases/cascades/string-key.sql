-- The child spells its parent's key in another case, which MySQL finds equal.
CREATE TABLE parent (code VARCHAR(9) PRIMARY KEY) COLLATE utf8mb4_general_ci;
CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9),
  FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE ON UPDATE CASCADE) COLLATE utf8mb4_general_ci;
INSERT INTO parent VALUES ('cafe'), ('tea'); INSERT INTO t VALUES (1, 'cafe'), (2, 'CAFÉ'), (3, 'TEA');
-- @run
DELETE FROM parent WHERE code = 'cafe';
UPDATE parent SET code = 'chai' WHERE code = 'tea';
-- @ids 3
-- @doc 3 {"code": "chai"}
