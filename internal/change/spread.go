package change

import "math/rand/v2"

// Spread picks up to count of the items at even distances, from a random start. So it meets any long enough run of
// neighbours, and each item has the same chance.
func Spread[T any](items []T, count int) []T {
	if len(items) <= count {
		return items
	}
	picked, start := make([]T, count), rand.N(len(items))
	for i := range picked {
		picked[i] = items[(start+i*len(items))/count]
	}
	return picked
}
