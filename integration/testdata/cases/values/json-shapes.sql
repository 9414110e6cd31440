-- Scalars, escapes, a line break between tokens, and a value past the 64 KiB of the small binary form.
CREATE TABLE t (id INT PRIMARY KEY, j JSON);
-- @run
INSERT INTO t VALUES (1, '"a\\n\\"\\u0001"'), (2, '-9223372036854775808'), (3, '{"a":\n[[], {}, true]}');
INSERT INTO t VALUES (4, JSON_OBJECT('long', REPEAT('y', 70000), 'n', 70000));
-- @doc 1 {"j": "a\n\"\u0001"}
-- @doc 2 {"j": -9223372036854775808}
-- @doc 3 {"j": {"a": [[], {}, true]}}
