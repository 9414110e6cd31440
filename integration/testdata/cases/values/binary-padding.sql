-- The binlog drops the zeros at the end of a BINARY.
CREATE TABLE t (id INT PRIMARY KEY, fixed4 BINARY(4), loose VARBINARY(4), b BLOB);
-- @run
INSERT INTO t VALUES (1, x'AB000000', x'AB00', x'FFFE'), (2, x'00000000', x'', x'');
-- @doc 1 {"fixed4": "qwAAAA==", "loose": "qwA=", "b": "//4="}
-- @doc 2 {"fixed4": "AAAAAA==", "loose": "", "b": ""}
