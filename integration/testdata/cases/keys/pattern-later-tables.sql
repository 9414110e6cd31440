-- Tables join a pattern by CREATE and by RENAME. The underscore in it is no wildcard.
-- @index {table: 'part_*'}
CREATE TABLE part_0 (id INT PRIMARY KEY, v INT);
CREATE TABLE partx (id INT PRIMARY KEY, v INT);
INSERT INTO partx VALUES (1, 1);
-- @run
CREATE TABLE part_1 LIKE part_0;
INSERT INTO part_1 VALUES (1, 1);
-- With GTIDs, MySQL 5.7 refuses CREATE TABLE with SELECT. The INSERT adds a row only there.
CREATE TABLE part_2 (id INT PRIMARY KEY, v INT) /*!80021 SELECT * FROM partx */ /*M! SELECT * FROM partx */;
INSERT IGNORE INTO part_2 SELECT * FROM partx;
CREATE TABLE staging LIKE part_0;
INSERT INTO staging VALUES (3, 3);
RENAME TABLE staging TO part_3;
-- @ids part_1:1 part_2:1 part_3:3
