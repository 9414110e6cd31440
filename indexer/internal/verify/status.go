package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tailrace/internal/change"
)

// A Status is what the comparisons of one index have found.
type Status struct {
	Drift Drift
	// SpotChecked and SpotDiffered count documents since the start.
	SpotChecked, SpotDiffered uint64
	SpotCheckedAt             time.Time
	// Differs tells of a difference that a spot check has proven and that is not repaired yet.
	Differs  string
	Warnings []string
}

// Status reports without waiting. jobs are the index's pending jobs.
func (v *Verifier) Status(jobs []change.Job) (s Status) {
	if last := v.drift.Load(); last != nil {
		s.Drift = last.Drift
	}
	spot := v.spot.Status()
	s.SpotChecked, s.SpotDiffered, s.SpotCheckedAt = spot.Checked, spot.Differed, spot.At
	found := fmt.Sprintf("A spot check found documents of the index %q that differ from MySQL, with no binlog event to explain it.", v.index.Name())
	switch {
	case slices.ContainsFunc(jobs, func(job change.Job) bool { return job.Reason == spotReason }):
		s.Differs = found + " The whole index is being compared and repaired."
	case spot.Unrepaired && v.options.SpotCheck.Repair:
		s.Differs = found + " Writing them again did not help. To fix it: look for another program that writes to the index, a proxy that drops writes, " +
			"or an ingest pipeline that drops documents or changes _tailrace."
	case spot.Unrepaired:
		s.Differs = found + " To fix it: tailrace verify " + v.index.Name() + " --repair"
	}
	if skipped := nameableFields(spot.Skipped); len(skipped) > 0 {
		const shown = 10
		s.Warnings = append(s.Warnings, fmt.Sprintf("Spot checks of the index %q skip fields that the search engine changes or does not store: %s. "+
			"If that is intended, list them under generated, so that verify skips them too.",
			v.index.Name(), strings.Join(skipped[:min(len(skipped), shown)], ", ")))
	}
	if spot.Dropped {
		s.Warnings = append(s.Warnings, fmt.Sprintf("Spot checks of the index %q do not look for missing documents, because its ingest pipeline drops some.", v.index.Name()))
	}
	return s
}

// nameableFields cuts each path to its first name. The names inside a JSON column are row data.
func nameableFields(paths []string) (names []string) {
	for _, path := range paths {
		name, _, _ := strings.Cut(path, ".")
		names = append(names, name)
	}
	return slices.Compact(names)
}
