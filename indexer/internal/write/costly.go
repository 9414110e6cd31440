package write

import (
	"maps"
	"slices"
	"time"
)

const (
	// slowBuild is how long a build may take before one of its documents is looked for as the cause.
	slowBuild = 100 * time.Millisecond
	// maxSuspects is the most documents that one slow build puts under suspicion. With more, no single one is the cause.
	maxSuspects = 16
	// maxCostly bounds the documents that are remembered, and maxCompared those of one slow build.
	maxCostly, maxCompared = 256, 1000
	// retestAfter is how long a document counts as costly before it is built alone again.
	retestAfter = time.Minute
)

// costlyDocuments finds the documents of an index that take long to build, from the times of whole builds.
//
// A document that is in two slow builds in a row, or in a small one, becomes a suspect. A suspect is built alone, which
// either clears it or proves it costly. The lane's lock guards this type.
type costlyDocuments struct {
	known    map[string]cost // the suspects and the costly ones
	lastSlow map[string]bool
}

type cost struct {
	took     time.Duration // of the last build that the document was in
	provenAt time.Time     // zero for a suspect
}

// has reports whether a document is costly or a suspect.
func (c *costlyDocuments) has(id []byte) bool {
	_, found := c.known[string(id)]
	return found
}

// takesOver reports whether a document is costly or a suspect, and its last build took longer than this.
func (c *costlyDocuments) takesOver(id []byte, limit time.Duration) bool {
	return c.known[string(id)].took > limit
}

// needsTest reports whether a document should be built alone.
func (c *costlyDocuments) needsTest(id []byte, now time.Time) bool {
	known, found := c.known[string(id)]
	return found && now.Sub(known.provenAt) > retestAfter
}

// note takes the time that one build of these documents took.
func (c *costlyDocuments) note(ids []string, took time.Duration, now time.Time) {
	switch {
	case took < slowBuild:
		for _, id := range ids {
			delete(c.known, id)
		}
	case len(ids) == 1:
		c.add(ids[0], cost{took, now})
	case len(ids) <= maxCompared:
		suspects := ids
		if len(ids) > maxSuspects {
			suspects = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !c.lastSlow[id] })
		}
		c.lastSlow = make(map[string]bool, len(ids))
		for _, id := range ids {
			c.lastSlow[id] = true
		}
		for i := 0; len(suspects) <= maxSuspects && i < len(suspects); i++ {
			c.add(suspects[i], cost{took, c.known[suspects[i]].provenAt})
		}
	}
}

// add makes room by forgetting the document that was proven longest ago.
func (c *costlyDocuments) add(id string, latest cost) {
	if c.known == nil {
		c.known = map[string]cost{}
	}
	if _, found := c.known[id]; !found && len(c.known) >= maxCostly {
		ids := slices.Sorted(maps.Keys(c.known))
		delete(c.known, slices.MinFunc(ids, func(a, b string) int { return c.known[a].provenAt.Compare(c.known[b].provenAt) }))
	}
	c.known[id] = latest
}
