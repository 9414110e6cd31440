-- Charsets of several bytes a character, in which CHAR's padding is wide too.
CREATE TABLE t (id INT PRIMARY KEY, a CHAR(4) CHARSET ucs2, b CHAR(4) CHARSET utf16, c CHAR(4) CHARSET utf32, d TEXT CHARSET utf16le,
  e VARCHAR(9) CHARSET sjis, f VARCHAR(9) CHARSET big5, g VARCHAR(9) CHARSET euckr, h VARCHAR(9) CHARSET koi8r, i VARCHAR(9) CHARSET ujis);
-- @run
INSERT INTO t VALUES (1, '†', '🙂', '🙂 ', 'a🙂', '表ｿ', '功', '한', 'щи', '日本');
-- @doc 1 {"a": "†", "b": "🙂", "c": "🙂", "d": "a🙂", "e": "表ｿ", "f": "功", "g": "한", "h": "щи", "i": "日本"}
