package value

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"

	"github.com/twpayne/go-geom/encoding/geojson"
	"github.com/twpayne/go-geom/encoding/wkb"
	"github.com/twpayne/go-geom/encoding/wkbcommon"
)

const (
	sridBytes        = 4
	coordinateBytes  = 16
	maxGeometryDepth = 100
)

// appendGeometry writes a stored geometry as GeoJSON. Both servers store an SRID and then WKB with longitude first.
// What GeoJSON cannot hold is null: the empty value that ALTER gives a NOT NULL column, and coordinates that are not finite.
func appendGeometry(dst, raw []byte, as form) ([]byte, error) {
	if as == asKey {
		return hex.AppendEncode(dst, raw), nil
	}
	if len(raw) == 0 {
		return append(dst, "null"...), nil
	}
	r := reader{data: raw}
	r.take(sridBytes)
	shape := r.data
	skipGeometry(&r, 0)
	if r.failed {
		return nil, errMalformed
	}
	if shape[0] == wkbcommon.NDRID && shape[1] == wkbcommon.PointID {
		return appendPoint(dst, shape[5:]), nil
	}
	parsed, err := wkb.Unmarshal(shape)
	if err != nil {
		return nil, errMalformed
	}
	text, err := geojson.Marshal(parsed)
	if _, notFinite := errors.AsType[*json.UnsupportedValueError](err); notFinite {
		return append(dst, "null"...), nil
	} else if err != nil {
		return nil, errMalformed
	}
	return append(dst, text...), nil
}

// appendPoint spares the commonest geometry the library's allocations.
func appendPoint(dst, coordinates []byte) []byte {
	x := math.Float64frombits(binary.LittleEndian.Uint64(coordinates))
	y := math.Float64frombits(binary.LittleEndian.Uint64(coordinates[8:]))
	if math.IsNaN(x*0 + y*0) {
		return append(dst, "null"...)
	}
	dst = appendFloat(append(dst, `{"type":"Point","coordinates":[`...), x, 64)
	dst = appendFloat(append(dst, ','), y, 64)
	return append(dst, "]}"...)
}

// skipGeometry checks that every count fits the data, because the library allocates what a count says before it reads.
func skipGeometry(r *reader, depth int) {
	number := littleEndian
	if r.fixed(1) == wkbcommon.XDRID {
		number = bigEndian
	}
	switch kind := number(r.take(4)); {
	case kind == wkbcommon.PointID:
		r.take(coordinateBytes)
	case kind == wkbcommon.LineStringID:
		r.take(number(r.take(4)) * coordinateBytes)
	case kind == wkbcommon.PolygonID:
		for rings := number(r.take(4)); rings > 0 && !r.failed; rings-- {
			r.take(number(r.take(4)) * coordinateBytes)
		}
	case kind >= wkbcommon.MultiPointID && kind <= wkbcommon.GeometryCollectionID && depth < maxGeometryDepth:
		for parts := number(r.take(4)); parts > 0 && !r.failed; parts-- {
			skipGeometry(r, depth+1)
		}
	default:
		r.failed = true
	}
}
