-- Another table takes the name, with its columns in another order.
CREATE TABLE t (id INT PRIMARY KEY, v CHAR(3));
INSERT INTO t VALUES (1, 'old'), (2, 'old');
-- @run
CREATE TABLE fresh (v CHAR(3), id INT PRIMARY KEY);
INSERT INTO fresh VALUES ('new', 2);
RENAME TABLE t TO retired, fresh TO t;
INSERT INTO t VALUES ('new', 3);
DELETE FROM retired;
-- @ids 2 3
-- @doc 2 {"v": "new"}
