package pipeline

import (
	"context"
	"sync/atomic"

	"tailrace/binlog"
	"tailrace/internal/cause"
)

// ticketsPerSource is more than a source could give out in a thousand years.
const ticketsPerSource = 1 << 38

// A successiveSource continues the numbers of the source that it replaces, so that the monitor sees one source. The marks
// that the earlier one had not passed then pass with this one's first sample, and a call of wait goes on.
type successiveSource struct {
	*binlog.Source
	tickets, changes, rereads uint64 // of all earlier sources
	// final is the status from just before it was stopped. Afterwards its own would report a broken stream.
	final atomic.Pointer[binlog.Status]
}

// succeed takes the source that has stopped, or nil.
func succeed(earlier *successiveSource, source *binlog.Source) *successiveSource {
	s := &successiveSource{Source: source}
	if earlier != nil {
		s.tickets, s.changes, s.rereads = earlier.tickets+ticketsPerSource, earlier.changes+earlier.Source.Status().Changes, earlier.Rereads()
	}
	return s
}

func (s *successiveSource) freezeStatus() { s.final.Store(new(s.Status())) }

func (s *successiveSource) Sample(ctx context.Context) (binlog.Sample, error) {
	sample, err := s.Source.Sample(ctx)
	sample.Ticket += s.tickets
	return sample, err
}

func (s *successiveSource) Lookups(topic string) cause.Report {
	if s.final.Load() != nil {
		return cause.Report{}
	}
	return s.Source.Lookups(topic)
}

func (s *successiveSource) Rereads() uint64 { return s.rereads + s.Source.Rereads() }

func (s *successiveSource) Status() binlog.Status {
	if final := s.final.Load(); final != nil {
		return *final
	}
	status := s.Source.Status()
	status.Changes += s.changes
	if status.Passed > 0 {
		status.Passed += s.tickets
	}
	return status
}
