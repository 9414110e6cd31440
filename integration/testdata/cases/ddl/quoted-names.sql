-- The table is named from another database, with ANSI quotes, and in the client's own charset.
-- @index {table: 'café list'}
CREATE TABLE `café list` (id INT PRIMARY KEY);
INSERT INTO `café list` VALUES (1);
-- @run
USE mysql;
SET sql_mode = 'ANSI_QUOTES';
ALTER TABLE "{db}" . "café list" ADD v INT DEFAULT 2;
-- @sync
SET @statement = CONVERT('TRUNCATE `{db}`.`café list`' USING latin1);
SET NAMES latin1;
PREPARE emptying FROM @statement;
EXECUTE emptying;
-- @ids
