package binlog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/page"
	"tailrace/internal/change"
)

// AddMirror adds a sink, which the source keeps equal to a topic's tables. The first request becomes its first job, unless
// the source has kept it before under the same name and rule. Its consumer group must exist already.
func (s *Source) AddMirror(ctx context.Context, name, topic, rule string, sink change.Mirror, first change.Request) error {
	return s.runner.Add(ctx, name, topic, rule, sink, first)
}

// RemoveMirror removes a sink and forgets its jobs. It waits for the running job, so the sink's own methods must not call it.
func (s *Source) RemoveMirror(ctx context.Context, name string) error {
	defer s.verifier.Forget(name)
	return s.runner.Remove(ctx, name)
}

// Resync has an index copied again. Jobs tells when that is done.
func (s *Source) Resync(ctx context.Context, name string, request change.Request) error {
	sink, err := s.sinks.Named(name)
	if err != nil {
		return err
	}
	if request.Conflict > 0 && request.Conflict <= s.sequencer.StoredVersion() { // the conflict is with a write of our own
		return nil
	}
	return sink.Schedule(ctx, *jobs.FromRequest(request))
}

// Recopy makes up for records that a topic, or its work topic, has lost since a time.
func (s *Source) Recopy(ctx context.Context, topic string, since time.Time) error {
	job := jobs.Job{Reason: "Kafka removed changes before they were consumed", Since: since, Stale: true, All: true, Restart: true}
	for _, t := range s.sequencer.Topics() {
		if t.Name != topic && WorkTopic(t.Name) != topic {
			continue
		}
		for _, sink := range t.Sinks.All() {
			// If the same job was pending already, Schedule stores nothing, and whoever added it may not have yet.
			if err := cmp.Or(sink.Schedule(ctx, job), sink.Save(ctx)); err != nil {
				return err
			}
		}
	}
	return s.log.Commit(ctx)
}

// Reread has every index of a topic take these keys afresh from MySQL. It returns once that is durably asked for.
func (s *Source) Reread(ctx context.Context, topic string, keys []string) error {
	t := s.sequencer.Topic(topic)
	for chunk := range slices.Chunk(keys, page.MaxRows) {
		if err := s.sequencer.AppendKeys(ctx, t, chunk, change.Record{Op: change.Reread}); err != nil {
			return err
		}
	}
	defer s.rereads.Add(1)
	return s.log.Commit(ctx)
}

// Rereads counts the calls of Reread that have appended their keys.
func (s *Source) Rereads() uint64 { return s.rereads.Load() }

// Verify compares whole documents with their rows while writes go on. It reports only differences that no change
// in flight explains.
func (s *Source) Verify(ctx context.Context, name string, v change.Verification) (change.Report, error) {
	sink, err := s.sinks.Named(name)
	if err != nil {
		return change.Report{}, err
	}
	report, err := s.verifier.Verify(ctx, sink, v)
	if err == nil && report.Repaired > 0 { // whatever has changed those rows may have changed their parents too
		err = s.reader.ForgetChildMaps(ctx, s.sequencer.Topic(sink.Topic))
	}
	return report, exportError(err)
}

// Jobs gives an index's running and pending jobs, and how many removals from it are held.
func (s *Source) Jobs(name string) (list []change.Job, held int) {
	sink, err := s.sinks.Named(name)
	if err != nil {
		return nil, 0
	}
	return sink.Jobs()
}
