// Package lists treats small slices as sets.
package lists

import "slices"

// Union adds to have the items of more that it lacks. It never writes to the array behind have, which may be shared.
func Union[T comparable](have, more []T) []T {
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(slices.Clip(have), item)
		}
	}
	return have
}

// Distinct returns the keys in sorted order, each once.
func Distinct(keys []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}
