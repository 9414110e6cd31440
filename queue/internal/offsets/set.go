// Package offsets keeps what each group has finished, and the journal that stores it.
package offsets

import (
	"slices"
	"sort"

	"tailrace/queue/internal/record"
)

// A Range is the offsets from From up to, and not including, To.
type Range struct{ From, To int64 }

// A Set is the finished offsets of one queue: all that are below Floor, and those beyond it.
type Set struct {
	Floor  int64
	beyond []Range // in order, touching neither each other nor Floor
}

// Add marks a range as finished.
func (s *Set) Add(from, to int64) {
	if to <= max(from, s.Floor) {
		return
	}
	first := sort.Search(len(s.beyond), func(i int) bool { return s.beyond[i].To >= from })
	last := first
	for ; last < len(s.beyond) && s.beyond[last].From <= to; last++ {
		from, to = min(from, s.beyond[last].From), max(to, s.beyond[last].To)
	}
	if from <= s.Floor {
		s.Floor, s.beyond = to, slices.Delete(s.beyond, 0, last)
	} else {
		s.beyond = slices.Replace(s.beyond, first, last, Range{from, to})
	}
}

// Unfinished returns the first unfinished offset at or after from, and where that stretch ends, or else limit.
func (s *Set) Unfinished(from, limit int64) Range {
	from = max(from, s.Floor)
	next := sort.Search(len(s.beyond), func(i int) bool { return s.beyond[i].To > from })
	if next < len(s.beyond) && s.beyond[next].From <= from {
		from = s.beyond[next].To
		next++
	}
	if next < len(s.beyond) {
		limit = min(limit, s.beyond[next].From)
	}
	return Range{from, limit}
}

// Beyond counts the finished offsets above Floor.
func (s *Set) Beyond() (count int64) {
	for _, r := range s.beyond {
		count += r.To - r.From
	}
	return count
}

// Cut forgets the offsets from end on, which a shortened log will give to other messages.
func (s *Set) Cut(end int64) {
	s.Floor = min(s.Floor, end)
	s.beyond = slices.DeleteFunc(s.beyond, func(r Range) bool { return r.From >= end })
	if last := len(s.beyond) - 1; last >= 0 {
		s.beyond[last].To = min(s.beyond[last].To, end)
	}
}

func (s *Set) appendTo(dst []byte) []byte {
	dst = record.AppendInts(dst, s.Floor, int64(len(s.beyond)))
	at := s.Floor
	for _, r := range s.beyond {
		dst, at = record.AppendInts(dst, r.From-at, r.To-r.From), r.To
	}
	return dst
}

func readSet(fields *record.Fields) Set {
	s := Set{Floor: fields.Int()}
	at := s.Floor
	for range fields.Count() {
		from := at + fields.Int()
		at = from + fields.Int()
		s.beyond = append(s.beyond, Range{from, at})
	}
	return s
}
