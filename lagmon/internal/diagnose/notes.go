package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tailrace/lagmon/report"
)

const (
	maxNotes         = 10
	purgeWarningFrom = 6 * time.Hour
)

// notes lists what needs attention and is not in the sentence.
func (f *Facts) notes(sentence string) []string {
	notes := []string{}
	add := func(evidence, note string) {
		if evidence != "" && len(notes) < maxNotes && !strings.Contains(strings.ToLower(sentence), strings.ToLower(evidence)) {
			notes = append(notes, note)
		}
	}
	for _, stage := range slices.Sorted(maps.Keys(f.Paused)) {
		fix := "`tailrace resume " + stage + "`"
		add(fix, fmt.Sprintf("The %s stage has been paused since %s; run %s.", stage, f.clock(f.Paused[stage]), fix))
	}
	for _, note := range []string{f.heldRemovals(), f.parked()} {
		add(note, note)
	}
	for _, down := range f.outages() {
		add(gist(down.why), whole(down.why))
	}
	if !f.Starting && f.Source.Problem != "" {
		add(gist(f.Source.Problem), whole(fails("the binlog stream is down", f.Source.Problem, "")))
	}
	if f.Promoted {
		add("taken for the primary", "The source is a stopped replica that takes writes, so it is taken for the primary. "+
			"If it has been promoted, run RESET REPLICA ALL there. If not, search lacks its primary's changes until you run START REPLICA.")
	}
	if left := f.Source.PurgeInSeconds; left != nil && *left < purgeWarningFrom.Seconds() && f.Unread.Age(f.Now) >= behindAfter {
		add("may purge", "MySQL may purge the binlog that is still to be read in "+span(time.Duration(*left)*time.Second)+
			", and every table would then be copied again; raise binlog_expire_logs_seconds.")
	}
	if f.Log.DiskLimitBytes > 0 && f.Log.DiskBytes >= f.Log.DiskLimitBytes/10*9 && f.Log.HeldBy != "" {
		add("its cap", fmt.Sprintf("The log uses %s of %s, and group %q holds its oldest segment.",
			bytes(f.Log.DiskBytes), bytes(f.Log.DiskLimitBytes), f.Log.HeldBy))
	}
	for i := 0; i < len(f.Indexes) && len(notes) < maxNotes; i++ {
		x := &f.Indexes[i]
		for _, problem := range []string{x.WriteProblem, x.LookupProblem, x.Unusable} {
			add(gist(problem), whole(fails("index "+x.Name+" has a problem", problem, "")))
		}
		for _, job := range x.Jobs {
			add(gist(job.Problem), whole(fails("the "+job.Kind+" of "+x.Name+" fails", job.Problem, "")))
		}
		if x.Drift > 0 {
			add(Drift(x.Name, x.Drift), Drift(x.Name, x.Drift))
		}
		for _, text := range append([]string{x.Stopped, x.Differs, WaitingTenants(x.Name, x.Tenants)}, x.Warnings...) {
			add(whole(text), whole(text))
		}
	}
	return notes
}

// gist is the part of a problem that any sentence about it holds.
func gist(problem string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(aside(problem), " ("), ")"), "…")
}

func (f *Facts) heldRemovals() string {
	for i := range f.Indexes {
		if x := &f.Indexes[i]; x.HeldRemovals > 0 {
			return cmp.Or(x.HeldReason, HeldRemovals(x.Name, x.HeldRemovals))
		}
	}
	return ""
}

// HeldRemovals words a removal that waits for permission.
func HeldRemovals(index string, documents int) string {
	return fmt.Sprintf("The removal of %s from %s is held for your confirmation, because that is most of the index and the binlog does not account for it; "+
		"check that the source is the right one, then run `tailrace resync %[2]s --allow-deletes`.",
		count(int64(documents), "document"), index)
}

func (f *Facts) parked() string {
	total := 0
	for i := range f.Indexes {
		total += f.Indexes[i].Parked
	}
	if total == 0 {
		return ""
	}
	return Parked(total)
}

// Parked words a count of rejected documents.
func Parked(documents int) string {
	return "Tailrace or the search engine rejected " + count(int64(documents), "document") +
		"; see why with `tailrace parked list`, then run `tailrace parked retry`."
}

// WaitingTenants names the first tenant of an index that waits, with its reason. It gives "" if none does.
func WaitingTenants(index string, tenants *report.Tenants) string {
	if tenants == nil || len(tenants.Waiting) == 0 {
		return ""
	}
	first, others := tenants.Waiting[0], ""
	if tenants.WaitingCount > 1 {
		others = fmt.Sprintf(" (with %d more, which `tailrace status --json` lists)", tenants.WaitingCount-1)
	}
	return fmt.Sprintf("the tenant %s.%s of %s waits%s, and its documents are not updated, because %s", first.Database, first.Table, index, others, first.Reason)
}

// Drift words what the last verify left unrepaired.
func Drift(index string, documents int) string {
	return fmt.Sprintf("The last verify found %s in %s; run `tailrace verify %[2]s --repair`.",
		count(int64(documents), "wrong document"), index)
}
