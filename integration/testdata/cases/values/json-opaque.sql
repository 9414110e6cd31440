-- MySQL's binary JSON holds SQL types that JSON lacks.
-- @only mysql 8.0
CREATE TABLE t (id INT PRIMARY KEY, j JSON);
-- @run
INSERT INTO t VALUES (1, JSON_OBJECT('dec', 1.50, 'dbl', 2e0, 'big', 18446744073709551615, 'day', DATE'2024-02-29', 'bin', x'00FF'));
INSERT INTO t VALUES (2, 'null'), (3, NULL), (4, JSON_ARRAY(TIME'-01:02:03.5', TIMESTAMP'2024-02-29 01:02:03'));
-- @doc 1 {"j": {"dec": 1.50, "dbl": 2.0, "big": 18446744073709551615, "day": "2024-02-29", "bin": "base64:type15:AP8="}}
-- @doc 2 {"j": null}
-- @doc 3 {"j": null}
