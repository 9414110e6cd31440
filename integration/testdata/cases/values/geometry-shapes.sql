-- Every shape, on a plane whose coordinates are no degrees.
CREATE TABLE t (id INT PRIMARY KEY, g GEOMETRY);
-- @run
INSERT INTO t VALUES (1, ST_GeomFromText('LINESTRING(0 0, 500.5 -900)')), (2, ST_GeomFromText('POLYGON((0 0, 9 0, 9 9, 0 0), (5 1, 8 1, 8 4, 5 1))')),
  (3, ST_GeomFromText('MULTIPOINT(1 1, 2 2)')), (4, ST_GeomFromText('MULTILINESTRING((0 0, 1 1), (2 2, 3 3))')),
  (5, ST_GeomFromText('MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))')), (6, ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2), LINESTRING(0 0, 1 1))'));
-- @doc 1 {"g": {"type": "LineString", "coordinates": [[0, 0], [500.5, -900]]}}
