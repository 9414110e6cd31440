-- MySQL's latin1 is cp1252, with control characters in its five gaps.
CREATE TABLE t (id INT PRIMARY KEY, west VARCHAR(9) CHARSET latin1, east TEXT CHARSET gbk, gap VARCHAR(9) CHARSET latin1);
-- @run
INSERT INTO t VALUES (1, 'é€', '中文', x'81');
-- @doc 1 {"west": "é€", "east": "中文", "gap": "\u0081"}
