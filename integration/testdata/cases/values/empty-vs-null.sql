-- An empty string and NULL stay apart, and a NULL can be filled later.
CREATE TABLE t (id INT PRIMARY KEY, short VARCHAR(9), body TEXT);
-- @run
INSERT INTO t VALUES (1, '', ''), (2, NULL, NULL), (3, NULL, NULL);
UPDATE t SET short = 'now' WHERE id = 3;
-- @doc 1 {"short": "", "body": ""}
-- @doc 2 {"short": null, "body": null}
-- @doc 3 {"short": "now", "body": null}
