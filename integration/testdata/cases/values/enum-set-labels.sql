-- Labels that upset a parser of column types, look like indexes, or do not fit information_schema's charset.
CREATE TABLE t (id INT PRIMARY KEY, e ENUM('x,y','it''s','p)q','b\\s','2','1','🙂'), s SET('a b','c''d','(e)'));
-- @run
INSERT INTO t VALUES (1, 1, 7), (2, 2, 0), (3, 3, 2), (4, 4, 4), (5, '1', NULL), (6, 7, 1);
-- @doc 1 {"e": "x,y", "s": ["a b", "c'd", "(e)"]}
-- @doc 2 {"e": "it's", "s": []}
-- @doc 3 {"e": "p)q", "s": ["c'd"]}
-- @doc 4 {"e": "b\\s", "s": ["(e)"]}
-- @doc 5 {"e": "1", "s": null}
-- @doc 6 {"e": "🙂", "s": ["a b"]}
