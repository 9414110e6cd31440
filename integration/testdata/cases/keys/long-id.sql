-- An id that the engine would refuse is hashed: the empty one, and those of 513 bytes.
CREATE TABLE t (id VARCHAR(700) PRIMARY KEY);
-- @run
INSERT INTO t VALUES (CONCAT(REPEAT('é', 256), '1')), (CONCAT(REPEAT('é', 256), '2')), (REPEAT('é', 256)), (''), ('ok');
INSERT INTO t VALUES (REPEAT('x', 600));
-- @sync
DELETE FROM t WHERE id LIKE 'x%';
-- @doc ok {"id": "ok"}
-- @doc sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855 {"id": ""}
