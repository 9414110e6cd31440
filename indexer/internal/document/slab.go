package document

// A slab hands out small slices from larger allocations, so that a batch does not allocate for each row. Its allocations
// start small, because most batches of live changes have one document.
type slab[T any] struct {
	free []T
	last int // the length of the last allocation
}

// take gives count zero values.
func (s *slab[T]) take(count int) []T {
	const largest = 1 << 12
	if count > len(s.free) {
		s.last = min(2*s.last+count, largest)
		s.free = make([]T, max(s.last, count))
	}
	taken := s.free[:count:count]
	s.free = s.free[count:]
	return taken
}

// clone copies values into the slab. nil stays nil.
func (s *slab[T]) clone(values []T) []T {
	if values == nil {
		return nil
	}
	taken := s.take(len(values))
	copy(taken, values)
	return taken
}
