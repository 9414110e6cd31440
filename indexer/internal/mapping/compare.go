package mapping

import (
	"maps"
	"slices"
)

// Holds reports whether a field that is mapped as have serves for values that would be mapped as want.
func Holds(have, want Object) bool {
	wanted := slices.Index(integerTypes, TypeOf(want))
	return TypeOf(have) == TypeOf(want) && IsStoredOnly(have) == IsStoredOnly(want) || wanted >= 0 && slices.Index(integerTypes, TypeOf(have)) > wanted
}

// Difference gives the fields of want that have lacks, and the paths of those that it cannot hold.
func Difference(have, want Object) (missing Object, conflicts []string) {
	missing = Object{}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		wanted, _ := want[name].(Object)
		had, ok := have[name].(Object)
		switch {
		case !ok:
			missing[name] = wanted
		case !Serves(had, wanted):
			conflicts = append(conflicts, name)
		case wanted["properties"] != nil:
			innerHad, _ := had["properties"].(Object)
			innerWanted, _ := wanted["properties"].(Object)
			inner, innerConflicts := Difference(innerHad, innerWanted)
			if len(inner) > 0 {
				missing[name] = Object{"type": TypeOf(had), "properties": inner}
			}
			for _, path := range innerConflicts {
				conflicts = append(conflicts, name+"."+path)
			}
		}
	}
	return missing, conflicts
}

// Serves is Holds for the wanted field or for any that an engine may have got in its place.
func Serves(have, want Object) bool {
	return want != nil && (Holds(have, want) || Serves(have, Fallback(TypeOf(want))))
}

// Fallback gives the nearest field that holds every value of a type which an engine lacks, or nil.
func Fallback(missing string) Object {
	return map[string]Object{
		"unsigned_long": {"type": "keyword"}, "geo_shape": storedOnly(), "geo_point": storedOnly(),
		"flattened": {"type": "flat_object"}, "flat_object": storedOnly(),
	}[missing]
}

// Substitute puts the fallback in place of a type, and gives the fields' paths.
func Substitute(properties Object, missing string) (paths []string) {
	Walk(properties, func(path string, field Object) {
		if fallback := Fallback(missing); TypeOf(field) == missing && fallback != nil {
			clear(field)
			maps.Copy(field, fallback)
			paths = append(paths, path)
		}
	})
	return paths
}

// Settle changes each field of want that have cannot hold to the one that it has, if accept agrees. Difference then
// finds no conflict there, and looks at the fields inside.
func Settle(have, want Object, accept func(path string, had, wanted Object) bool) {
	fields := ByPath(have)
	Walk(want, func(path string, wanted Object) {
		had := fields[path]
		if had == nil || Serves(had, wanted) || !accept(path, had, wanted) {
			return
		}
		if !isObject(had) || IsStoredOnly(had) || wanted["properties"] == nil {
			clear(wanted)
		}
		if wanted["type"] = TypeOf(had); IsStoredOnly(had) {
			wanted["enabled"] = false
		}
	})
}
