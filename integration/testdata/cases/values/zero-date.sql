-- A day that no calendar has is null, and is never moved into the next month.
CREATE TABLE t (id INT PRIMARY KEY, d DATE, dt DATETIME, ts TIMESTAMP NULL, y YEAR);
-- @run
SET sql_mode = 'ALLOW_INVALID_DATES';
INSERT INTO t VALUES (1, '0000-00-00', '0000-00-00 00:00:00', 0, 0), (2, '2024-00-10', '2023-02-31 01:02:03', NULL, NULL);
INSERT INTO t VALUES (3, '1900-02-29', '2000-02-29 00:00:00', NULL, 2155);
-- @doc 1 {"d": null, "dt": null, "ts": null, "y": 0}
-- @doc 2 {"d": null, "dt": null}
-- @doc 3 {"d": null, "dt": "2000-02-29T00:00:00", "y": 2155}
