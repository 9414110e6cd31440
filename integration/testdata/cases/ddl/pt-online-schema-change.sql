-- Triggers feed the new table, so one statement logs rows of two tables.
CREATE TABLE t (id INT PRIMARY KEY, v INT, old INT);
INSERT INTO t VALUES (1, 1, 1), (2, 2, 2);
-- @run
CREATE TABLE `_t_new` LIKE t;
ALTER TABLE `_t_new` DROP old;
CREATE TRIGGER pt_osc_del AFTER DELETE ON t FOR EACH ROW DELETE IGNORE FROM `_t_new` WHERE `_t_new`.id <=> OLD.id;
CREATE TRIGGER pt_osc_ins AFTER INSERT ON t FOR EACH ROW REPLACE INTO `_t_new` VALUES (NEW.id, NEW.v);
INSERT LOW_PRIORITY IGNORE INTO `_t_new` SELECT id, v FROM t LOCK IN SHARE MODE;
INSERT INTO t VALUES (3, 3, 3);
DELETE FROM t WHERE id = 2;
ANALYZE TABLE `_t_new`;
RENAME TABLE `{db}`.`t` TO `{db}`.`_t_old`, `{db}`.`_t_new` TO `{db}`.`t`;
DROP TABLE IF EXISTS `_t_old`;
UPDATE t SET v = 4 WHERE id = 3;
-- @ids 1 3
