-- Every table of the chain has an index, and the last link sets null.
-- @index {table: t}
-- @index {table: city}
-- @index {table: country}
CREATE TABLE country (id INT PRIMARY KEY);
CREATE TABLE city (id INT PRIMARY KEY, country INT, FOREIGN KEY (country) REFERENCES country (id) ON DELETE CASCADE);
CREATE TABLE t (id INT PRIMARY KEY, city INT, FOREIGN KEY (city) REFERENCES city (id) ON DELETE SET NULL);
INSERT INTO country VALUES (1), (2); INSERT INTO city VALUES (11, 1), (12, 2); INSERT INTO t VALUES (21, 11), (22, 12);
-- @run
DELETE FROM country WHERE id = 1;
-- @doc 21 {"city": null}
-- @doc 22 {"city": 12}
