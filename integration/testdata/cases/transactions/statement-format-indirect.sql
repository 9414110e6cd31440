-- The logged statement reaches the table through a trigger, a view or a function, and never names it.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE inbox (id INT);
CREATE TRIGGER pass_on AFTER INSERT ON inbox FOR EACH ROW INSERT INTO t VALUES (NEW.id, 0);
CREATE VIEW seen AS SELECT * FROM t;
CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE t SET v = v + 1; RETURN 1; END;
-- @run
SET binlog_format = 'STATEMENT';
INSERT INTO inbox VALUES (1);
-- @sync
UPDATE seen SET v = 5;
-- @sync
DO bump();
-- @doc 1 {"v": 6}
