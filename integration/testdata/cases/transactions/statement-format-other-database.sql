-- The logged statement names only another database, whose trigger or view leads to the table.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE DATABASE {db}_other;
CREATE TABLE {db}_other.inbox (id INT);
CREATE TRIGGER {db}_other.pass_on AFTER INSERT ON {db}_other.inbox FOR EACH ROW INSERT INTO {db}.t VALUES (NEW.id, 0);
CREATE VIEW {db}_other.seen AS SELECT * FROM {db}.t;
-- @run
SET binlog_format = 'STATEMENT';
USE {db}_other;
INSERT INTO inbox VALUES (1);
-- @sync
UPDATE seen SET v = 5;
USE {db};
DROP DATABASE {db}_other;
-- @doc 1 {"v": 5}
