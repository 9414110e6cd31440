-- An ENUM sorts by its index and compares by its label. A key on a prefix is shorter than its column.
CREATE TABLE t (e ENUM('z','2','1','a'), name TEXT, raw VARBINARY(4), v INT, PRIMARY KEY (e, name(3), raw));
INSERT INTO t VALUES ('z', 'abcdef', x'00', 1), ('1', 'abcxyz', x'', 1), ('a', 'abc', x'FF', 1);
-- @run
UPDATE t SET name = 'abcnew' WHERE e = 'z';
SET binlog_row_image = 'MINIMAL';
UPDATE t SET v = 2;
-- @ids z:abcnew:00 1:abcxyz: a:abc:ff
