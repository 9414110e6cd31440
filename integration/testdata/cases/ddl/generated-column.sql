-- Generated values are fields. The hidden column of a functional index is not.
CREATE TABLE t (id INT PRIMARY KEY, a INT, next INT AS (a + 1) VIRTUAL, twice INT AS (a * 2) STORED,
  answer INT DEFAULT /*!80013 (0 + */ /*M! (0 + */ 42 /*!80013 ) */ /*M! ) */ /*!80000 , KEY ((a + 100)) */);
-- @run
INSERT INTO t (id, a) VALUES (1, 1);
UPDATE t SET a = 5;
-- @doc 1 {"a": 5, "next": 6, "twice": 10, "answer": 42}
