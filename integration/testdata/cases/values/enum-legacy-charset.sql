-- Labels are stored in their column's charset.
CREATE TABLE t (id INT PRIMARY KEY, e ENUM('café','thé') CHARSET latin1, s SET('да','нет') CHARSET cp1251);
-- @run
INSERT INTO t VALUES (1, 'thé', 'да,нет');
-- @doc 1 {"e": "thé", "s": ["да", "нет"]}
