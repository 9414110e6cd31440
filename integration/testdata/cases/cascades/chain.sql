-- The cascade passes through two tables that are not synced, and only the first is logged.
CREATE TABLE country (id INT PRIMARY KEY);
CREATE TABLE city (id INT PRIMARY KEY, country INT, FOREIGN KEY (country) REFERENCES country (id) ON DELETE CASCADE);
CREATE TABLE street (id INT PRIMARY KEY, city INT, FOREIGN KEY (city) REFERENCES city (id) ON DELETE CASCADE);
CREATE TABLE t (id INT PRIMARY KEY, street INT, FOREIGN KEY (street) REFERENCES street (id) ON DELETE CASCADE);
INSERT INTO country VALUES (1), (2), (3); INSERT INTO city VALUES (11, 1), (12, 2), (13, 3);
INSERT INTO street VALUES (21, 11), (22, 12), (23, 13); INSERT INTO t VALUES (31, 21), (32, 22), (33, 23);
-- @run
DELETE FROM country WHERE id = 1;
-- @sync
UPDATE city SET country = 3 WHERE id = 12;
DELETE FROM country WHERE id = 3;
INSERT INTO t VALUES (34, NULL);
-- @ids 34
