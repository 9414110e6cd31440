-- Both are binary in the binlog, without their last zeros, and text in the document.
-- @only mariadb
CREATE TABLE t (id UUID PRIMARY KEY, address INET6);
INSERT INTO t VALUES ('123e4567-e89b-12d3-a456-426614170000', '::ffff:192.0.2.1');
-- @run
UPDATE t SET address = '2001:db8::';
-- @doc 123e4567-e89b-12d3-a456-426614170000 {"address": "2001:db8::"}
