-- Text stays text in a bulk request. A CHAR of over 255 bytes has a longer length prefix.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(99), c CHAR(255), `odd "name"` MEDIUMTEXT);
-- @run
INSERT INTO t VALUES (1, 'a\0b\n{"delete":{}}\r\t\\ ', REPEAT('🙂', 255), REPEAT('word', 20000));
-- @doc 1 {"v": "a\u0000b\n{\"delete\":{}}\r\t\\ "}
