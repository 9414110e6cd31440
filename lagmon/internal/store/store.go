package store

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

const (
	// Day is how far the history reaches.
	Day = 24 * time.Hour

	slotSeconds   = 10
	daySlots      = 24 * 3600 / slotSeconds
	recentSeconds = 900
	maxPoints     = 900
)

// A Moment is a Point, with what was down at the time.
type Moment struct {
	Point
	Outage Outage
}

// A Point is one moment of the history. Its fields are the stored format.
type Point struct {
	Unix               int64
	Known              bool
	Lag                [marks.Done]float32 // seconds
	Changes, Documents float32             // a second
}

func (p Point) total() (sum float32) {
	for _, lag := range p.Lag {
		sum += lag
	}
	return sum
}

// A bucket sums points up by their worst lag, so that no stall is averaged away, and by their mean rates.
type bucket struct {
	Moment
	count float32
}

func (b *bucket) add(p Moment) {
	b.Outage = b.Outage.graver(p.Outage)
	if p.Known && (!b.Known || p.total() > b.total()) {
		b.Known, b.Lag = true, p.Lag
	}
	b.count++
	b.Changes += (p.Changes - b.Changes) / b.count
	b.Documents += (p.Documents - b.Documents) / b.count
}

// A Store is safe for concurrent use, except that only one goroutine may write.
type Store struct {
	markFile, historyFile, outageFile *slotFile
	caughtUp                          time.Time
	open                              bucket

	mu     sync.Mutex
	recent [recentSeconds]Moment
	day    [daySlots]Moment
	// firstSlot is the start of the slot in which this process began to record.
	firstSlot int64
}

// Open loads the files in dir, or makes them. With an empty dir everything stays in memory.
func Open(dir string) (*Store, error) {
	s := &Store{}
	if dir == "" {
		return s, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	markFile, moments, err := openSlots[int64](filepath.Join(dir, "caught-up"), "TRLAGMRK", 1)
	if err != nil {
		return nil, err
	}
	historyFile, points, err := openSlots[Point](filepath.Join(dir, "history"), "TRLAGHIS", daySlots)
	if err != nil {
		return nil, errors.Join(err, markFile.close())
	}
	outageFile, outages, err := openSlots[outageSlot](filepath.Join(dir, "outages"), "TRLAGOUT", daySlots)
	if err != nil && !errors.Is(err, syscall.ENOSPC) { // a data directory that lacks this file still opens on a full disk
		return nil, errors.Join(err, markFile.close(), historyFile.close())
	}
	s.markFile, s.historyFile, s.outageFile = markFile, historyFile, outageFile
	for _, micros := range moments {
		s.caughtUp = time.UnixMicro(micros)
	}
	for _, point := range points {
		s.day[position(point.Unix/slotSeconds, daySlots)].Point = point
	}
	for _, slot := range outages {
		if moment := &s.day[position(slot.Unix/slotSeconds, daySlots)]; moment.Unix == slot.Unix {
			moment.Outage = slot.Outage
		}
	}
	return s, nil
}

func position(n int64, size int) int { return int(uint64(n) % uint64(size)) }

// CaughtUp is the stored moment, or zero.
func (s *Store) CaughtUp() time.Time { return s.caughtUp }

// SetCaughtUp stores a moment before which every change is searchable.
func (s *Store) SetCaughtUp(at time.Time) error {
	s.caughtUp = at
	return s.markFile.write(0, at.UnixMicro())
}

// Record adds one second to the history.
func (s *Store) Record(point Point, outage Outage) error {
	p := Moment{point, outage}
	var err error
	if start := p.Unix - p.Unix%slotSeconds; start != s.open.Unix {
		err = s.flush()
		s.open = bucket{Moment: Moment{Point: Point{Unix: start}}}
		if stored := s.day[position(start/slotSeconds, daySlots)]; stored.Unix == start { // by the run before a quick restart
			s.open.add(stored)
		}
	}
	s.open.add(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.firstSlot = cmp.Or(s.firstSlot, s.open.Unix)
	s.recent[position(p.Unix, recentSeconds)] = p
	s.day[position(p.Unix/slotSeconds, daySlots)] = s.open.Moment
	return err
}

func (s *Store) flush() error {
	if s.open.count == 0 {
		return nil
	}
	slot := position(s.open.Unix/slotSeconds, daySlots)
	return errors.Join(s.historyFile.write(slot, s.open.Point), s.outageFile.write(slot, outageSlot{s.open.Unix, s.open.Outage}))
}

// History gives evenly spaced points over the span that ends now, with nil where nothing was recorded.
// The first point after such a gap has the outage report.NotRunning.
func (s *Store) History(now time.Time, span time.Duration) (start, step int64, points []*Moment) {
	seconds := int64(min(span, Day).Seconds())
	step, grain := int64(1), int64(1)
	if seconds > recentSeconds {
		grain = slotSeconds
		step = (seconds + maxPoints*grain - 1) / (maxPoints * grain) * grain
	}
	start = (now.Unix()-seconds)/step*step + step

	s.mu.Lock()
	defer s.mu.Unlock()
	var lastSeen int64 // the last time that has a record
	for from := start; from <= now.Unix(); from += step {
		var sum bucket
		for at := from; at < from+step; at += grain {
			if p, ok := s.pointAt(at, grain); ok {
				sum.add(p)
				if lastSeen != 0 && at-lastSeen > grain {
					sum.Outage = sum.Outage.graver(OutageOf(report.NotRunning))
				}
				lastSeen = at
			}
		}
		if sum.count == 0 {
			points = append(points, nil)
		} else {
			points = append(points, &sum.Moment)
		}
	}
	return start, step, points
}

// pointAt takes single seconds from this process's own record, and all else from the day's slots.
func (s *Store) pointAt(at, grain int64) (Moment, bool) {
	if grain > 1 || s.firstSlot == 0 || at < s.firstSlot {
		p := s.day[position(at/slotSeconds, daySlots)]
		return p, p.Unix == at-at%slotSeconds
	}
	if p := s.recent[position(at, recentSeconds)]; p.Unix == at {
		return p, true
	}
	// This second's tick may be late or still to come.
	p := s.recent[position(at-1, recentSeconds)]
	return p, p.Unix == at-1
}

// Close writes what is left.
func (s *Store) Close() error {
	return errors.Join(s.flush(), s.markFile.close(), s.historyFile.close(), s.outageFile.close())
}
