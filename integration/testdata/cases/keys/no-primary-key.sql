-- Rows that cannot be told apart have no documents. A unique key that allows nulls does not help.
-- @index {table: visits}
-- @refused visits key
CREATE TABLE visits (v INT, UNIQUE (v));
INSERT INTO visits VALUES (NULL), (NULL);
-- @run
