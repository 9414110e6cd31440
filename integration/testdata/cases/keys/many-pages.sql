-- A copy resumes after a page's last key, in MySQL's order: by collation, by ENUM index, and descending.
CREATE TABLE t (e ENUM('z','m','a'), s VARCHAR(20) COLLATE utf8mb4_general_ci, n INT, PRIMARY KEY (e, s, n DESC));
INSERT INTO t SELECT 1 + i % 3, CONCAT(ELT(1 + i % 4, 'a', 'B', 'é', 'Z'), i % 7), i FROM {1..12000};
-- @run
DELETE FROM t WHERE n = 1;
-- @finds 11999 {"match_all": {}}
