-- Statements that a small parser cannot read, one of which only mentions TRUNCATE.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
-- @run
FLUSH ENGINE LOGS;
CREATE TRIGGER stamp BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 5;
CREATE PROCEDURE unused() TRUNCATE TABLE t;
ALTER TABLE t ADD g POINT /*!80000 SRID 4326 */ AFTER id;
INSERT INTO t (id) VALUES (1);
-- @doc 1 {"v": 5, "g": null}
