package tables

import (
	"fmt"
	"slices"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/value"
)

// A repair is a job for the sinks of one topic.
type repair struct {
	topic *sequencer.Topic
	job   jobs.Job
}

// JobsFor gives what takes the place of a job for all of a topic, when this table is its cause. If only some tenants
// depend on the table, then those are healed.
func (t *Table) JobsFor(topic *sequencer.Topic, whole jobs.Job) (narrowed []jobs.Job) {
	for _, use := range t.Uses {
		if use.Topic == topic {
			narrowed = append(narrowed, *jobs.CopyOf(topic.Spec, use.Input, t.Name, whole.Reason))
		}
	}
	for _, rule := range t.Rules {
		if rule.Child.Topic == topic {
			narrowed = append(narrowed, *rule.Child.CopyJob(whole.Reason))
		}
	}
	if !topic.Spec.Tenants || slices.ContainsFunc(narrowed, func(job jobs.Job) bool { return job.All }) {
		return []jobs.Job{whole}
	}
	return narrowed
}

func (t *Table) repairsOfDependents(job jobs.Job) (repairs []repair) {
	for _, topic := range t.Dependents() {
		for _, each := range t.JobsFor(topic, job) {
			repairs = append(repairs, repair{topic, each})
		}
	}
	return repairs
}

// repairsFor decides which jobs are needed when a pending schema is resolved to what a lookup has found. It changes
// nothing.
func repairsFor(found Lookup, charsets *value.Charsets) (repairs []repair) {
	t, pending := found.Table, found.Table.pending
	forDependents := func(job jobs.Job) { repairs = append(repairs, t.repairsOfDependents(job)...) }
	if t.Definition == nil && found.Definition == nil {
		if t.Undecoded && found.Denied { // these were the table's first rows; later ones ask for a copy as they come
			forDependents(jobs.Job{Reason: fmt.Sprintf("rows of %s changed, which the user may not SELECT", t.Name), Stale: true, All: true})
		}
		return repairs
	}
	// A foreign key that came and went leaves no trace in the definition, but may have cascaded meanwhile.
	if pending.namedParent && pending.statements > 1 {
		forDependents(jobs.Job{Reason: fmt.Sprintf("the table %s may have had another foreign key for a time", t.Name), Stale: true, Compare: true})
	}
	reason := fmt.Sprintf("the table %s was altered, replaced or emptied", t.Name)
	if pending.statements == 0 && pending.lost {
		reason = fmt.Sprintf("rows of %s may have changed while its definition was unknown", t.Name)
	} else if pending.statements == 0 {
		reason = fmt.Sprintf("the definition or a foreign key of %s has changed", t.Name)
	}
	for _, use := range t.Uses {
		job := jobs.CopyOf(use.Topic.Spec, use.Input, t.Name, reason)
		// If no statement removed the table, it may only be hidden from us.
		job.Unlogged = found.Definition == nil && !pending.touch.Rows
		job.RenamedAway = found.Definition == nil && pending.renamed
		same, retyped := plan.SameRecords(use.Topic.Spec, use.Input, t.Definition, found.Definition, pending.touch.Replaced, charsets)
		// A changed column changes most documents, some only in how a number is spelled, which a comparison overlooks.
		job.Heal = same || t.Definition == nil || found.Definition == nil
		if !pending.lost && !pending.touch.Rows {
			if same && !retyped {
				continue
			} else if same { // the index may need a wider type, but no row has changed
				job = &jobs.Job{Reason: reason, Stale: true}
			}
		}
		repairs = append(repairs, repair{use.Topic, *job})
	}
	// A cascade may be among the lost rows, have started under another name of the table, or have followed a foreign key
	// that we did not know of.
	wasAway := pending.renamed && pending.touch.Rows && pending.statements > 1
	if pending.lost || wasAway || !slices.Equal(plan.ForeignKeyPrefixes(t.Definition), plan.ForeignKeyPrefixes(found.Definition)) {
		for _, rule := range t.Rules {
			repairs = append(repairs, repair{rule.Child.Topic, *rule.Child.CopyJob(reason)})
		}
	}
	return repairs
}
