-- A cascade starts from a table while it has another name, which no definition shows afterwards.
CREATE TABLE users (id INT PRIMARY KEY);
CREATE TABLE posts (id INT PRIMARY KEY, author INT, FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE);
CREATE TABLE t (id INT PRIMARY KEY, post INT, FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE);
INSERT INTO users VALUES (1), (2), (3); INSERT INTO posts VALUES (1, 1), (2, 2), (3, 3); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
-- @run
RENAME TABLE users TO away; DELETE FROM away WHERE id = 1; RENAME TABLE away TO users;
-- @sync
ALTER TABLE posts RENAME TO away; DELETE FROM away WHERE id = 2; ALTER TABLE away RENAME TO posts;
-- @ids 3
