-- In this reference system the text has latitude first, and GeoJSON has it last.
-- @only mysql 8.0
CREATE TABLE t (id INT PRIMARY KEY, place POINT SRID 4326);
-- @run
INSERT INTO t VALUES (1, ST_GeomFromText('POINT(10 120)', 4326));
-- @doc 1 {"place": {"type": "Point", "coordinates": [120, 10]}}
