package lifecycle

import (
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
)

// This file decides what a changed rule or a changed index calls for. It does no I/O: applyRule and the reconciler do that.

// A ruleAction is how an entry comes to have the configured rule.
type ruleAction int

const (
	keepLive         ruleAction = iota // the live index has the rule, or can come no closer to it
	keepReplacement                    // the index that is being built has the rule
	buildReplacement                   // only a new index can have the rule
	recordRule                         // the documents stay the same
	copyInPlace                        // the documents change, and the index can stay
)

// decideRuleChange compares an entry with the configured rule. outdated is set if the live index's own _meta shows
// that it was made under another rule.
func decideRuleChange(e *catalog.Entry, rule config.Index, outdated bool) ruleAction {
	switch {
	case e.Next != nil && isSameRule(e.Next.Rule, rule):
		return keepReplacement
	case needsNewIndex(e, rule, outdated) && e.Live.Name != rule.Name: // the name is an alias, so it can be moved
		return buildReplacement
	case isSameRule(e.Live.Rule, rule):
		return keepLive
	case catalog.DocumentHash(e.Live.Rule) == catalog.DocumentHash(rule):
		return recordRule
	}
	return copyInPlace
}

func needsNewIndex(e *catalog.Entry, rule config.Index, outdated bool) bool {
	return outdated || catalog.StaticHash(e.Live.Rule) != catalog.StaticHash(rule)
}

// isSameRule leaves out dynamic settings, which takeSettings deals with under any action.
func isSameRule(a, b config.Index) bool {
	return catalog.StaticHash(a) == catalog.StaticHash(b) && catalog.DocumentHash(a) == catalog.DocumentHash(b)
}

// ownerGoesFirst is how long the name of another source's deleted index is left to that source, which makes it anew.
const ownerGoesFirst = 3 * reconcileEvery

// An observation is what the engine has said about one physical index and its configured name.
type observation struct {
	found  *engine.Index            // nil if the physical index does not exist
	behind map[string]*engine.Index // the indexes that the configured name stands for
	// unusedFor is how long ago the physical index or the name was last seen to exist.
	unusedFor time.Duration
}

// A repairAction is what a physical index needs, given what was observed.
type repairAction int

const (
	checkExisting  repairAction = iota // it is the index that we know: check its owner, aliases, shards and pipelines
	leaveAlone                         // it does not exist, and Prepare or its owner is about to create it
	replaceDeleted                     // it is gone
	followName                         // the name now stands for another index
	copyAgain                          // it has been made anew, or restored from a snapshot
)

// decideRepair compares the stored state of p, which is one of e's active indexes, with what was observed.
func decideRepair(e *catalog.Entry, p *catalog.PhysicalIndex, seen observation) repairAction {
	live, nameIsFree := p.Name == e.Live.Name, len(seen.behind) == 0
	switch {
	case seen.found == nil && p.OwnedElsewhere != "" && nameIsFree && seen.unusedFor < ownerGoesFirst:
		return leaveAlone
	case seen.found == nil && p.AwaitsCreation() && p.OwnedElsewhere == "" && (!live || nameIsFree):
		return leaveAlone
	case seen.found == nil:
		return replaceDeleted
	case live && e.Next == nil && !nameIsFree && seen.behind[p.Name] == nil:
		return followName
	case seen.found.Identity() != p.Identity && p.Identity != "":
		return copyAgain
	}
	return checkExisting
}
