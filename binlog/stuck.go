package binlog

import "slices"

// awaitsFailingCopy reports whether every index of a feed is out of date, and waits for a full copy that cannot start.
// Reading single rows is then of no use, since the copy will read them all. Such reads mostly fail for the same reason,
// such as a column that is gone, and would pile up in the log.
func (s *Source) awaitsFailingCopy(f *feed) bool {
	s.mirrors.mu.Lock()
	defer s.mirrors.mu.Unlock()
	return !slices.ContainsFunc(s.mirrors.byFeed[f], func(m *mirror) bool { return m.problem == "" || !m.ledger.hasUnstartedCopy() })
}

// hasUnstartedCopy reports whether a full copy is pending that `wait` waits for, and that has read no row yet.
func (l *ledger) hasUnstartedCopy() bool {
	return l.Owed != nil && l.Owed.All && l.Owed.Stale || l.Run != nil && l.Run.All && l.Run.Stale && l.Run.Version == 0
}
