package jobs

import (
	"fmt"
	"slices"
	"time"

	"tailrace/internal/schema"
)

// A grace ends once the restore has shown no sign for one of these times, or after longestGrace.
const (
	graceWhileMissing = 30 * time.Second
	graceOnceBack     = 10 * time.Second
	// graceWhileAwaited spares a caller of wait most of the delay after a plain DROP TABLE. It is not 0, because a monitor
	// that calls wait during a restore would then empty the index.
	graceWhileAwaited = 2 * time.Second
	longestGrace      = time.Hour
	// A table that was only emptied gets less. It may stay empty, or be in use, while the whole index waits for it.
	graceOnceEmptied    = 3 * time.Second
	longestEmptiedGrace = 30 * time.Second
)

const (
	// plainLoadLimit is how long inserts with foreign key checks count as a load. They may be the application's own.
	plainLoadLimit = time.Minute
	// A table that is dropped routineDrops times in one grace is not being restored: that is how it is refilled. It gets
	// no grace until it has been left alone for routinePause. Otherwise its index would never be updated.
	routineDrops = 3
	routinePause = time.Minute
)

// A Grace keeps the jobs of an index from running after one of its tables was dropped. A restore brings the table back,
// and a copy would remove the documents of all rows that are not loaded yet. The zero value has no grace in force.
type Grace struct {
	Began  time.Time      `json:"began"`
	Tables []DroppedTable `json:"tables"`

	// sign is the last DDL of these tables, or insert of a dump. plainSign is the last other insert into one of them.
	sign, plainSign time.Time
	routine         map[schema.Name]time.Time // the last drop of each such table
}

// A DroppedTable is one of the tables that a Grace waits for.
type DroppedTable struct {
	Name schema.Name `json:"name"`
	Back bool        `json:"back,omitempty"`
	// Emptied is set if it was only truncated.
	Emptied bool `json:"emptied,omitempty"`
	// Roots names the tenants that use the table. Without any, or with the zero Name, the whole index waits for it.
	Roots []schema.Name `json:"roots,omitempty"`

	drops int
}

// IsZero reports whether no grace is in force.
func (g *Grace) IsZero() bool { return len(g.Tables) == 0 }

func (g *Grace) find(table schema.Name) *DroppedTable {
	if at := slices.IndexFunc(g.Tables, func(t DroppedTable) bool { return t.Name == table }); at >= 0 {
		return &g.Tables[at]
	}
	return nil
}

// Drop begins or extends the grace, unless the table is dropped routinely.
func (g *Grace) Drop(table schema.Name, now time.Time) {
	for name, last := range g.routine {
		if now.Sub(last) >= routinePause {
			delete(g.routine, name)
		}
	}
	if _, isRoutine := g.routine[table]; isRoutine {
		g.routine[table] = now
		return
	}
	if g.IsZero() {
		g.Began = now
	}
	if g.find(table) == nil {
		g.Tables = append(g.Tables, DroppedTable{Name: table, Back: true})
	}
	dropped := g.find(table)
	if !dropped.Back { // a dump drops the database, and then each table if it exists
		return
	}
	dropped.Back, dropped.Emptied, g.sign = false, false, now
	dropped.drops++
	if dropped.drops == routineDrops {
		if g.routine == nil {
			g.routine = map[schema.Name]time.Time{}
		}
		g.routine[table] = now
		g.Tables = slices.DeleteFunc(g.Tables, func(t DroppedTable) bool { return t.Name == table })
	}
}

// Empty is Drop for a table that was truncated, and may be about to be loaded again.
func (g *Grace) Empty(table schema.Name, now time.Time) {
	earlier := g.find(table)
	onlyEmptied := earlier == nil || earlier.Emptied
	g.Drop(table, now)
	if dropped := g.find(table); dropped != nil {
		dropped.Back, dropped.Emptied = true, onlyEmptied
	}
}

// Confine follows Drop and Empty, once for each use of the table. roots names its tenants, or is zero for the whole index.
func (g *Grace) Confine(table, roots schema.Name) {
	if dropped := g.find(table); dropped != nil && !slices.Contains(dropped.Roots, roots) {
		dropped.Roots = append(dropped.Roots, roots)
	}
}

// Tenants names those that the grace holds back. It is nil without a grace, and for one that holds back the whole index.
func (g *Grace) Tenants() (roots []schema.Name) {
	for _, dropped := range g.Tables {
		if len(dropped.Roots) == 0 || slices.Contains(dropped.Roots, schema.Name{}) {
			return nil
		}
		roots = append(roots, dropped.Roots...)
	}
	return roots
}

// StopsAll reports whether a grace is in force that holds back the whole index.
func (g *Grace) StopsAll() bool { return !g.IsZero() && g.Tenants() == nil }

// Awaits reports whether the grace is in force for this table.
func (g *Grace) Awaits(table schema.Name) bool { return g.find(table) != nil }

func (g *Grace) onlyEmptied() bool {
	return !slices.ContainsFunc(g.Tables, func(t DroppedTable) bool { return !t.Emptied })
}

// Return notes that a table exists.
func (g *Grace) Return(table schema.Name, now time.Time) {
	if dropped := g.find(table); dropped != nil && !dropped.Back {
		dropped.Back, g.sign = true, now
	}
}

// Insert notes rows that were inserted. Dumps load them without foreign key checks, and may fill any number of other
// tables of the database before they reach ours.
func (g *Grace) Insert(table schema.Name, checked bool, now time.Time) {
	switch {
	case !checked && slices.ContainsFunc(g.Tables, func(t DroppedTable) bool { return t.Name.Database == table.Database }):
		g.sign = now
	case checked && g.find(table) != nil && now.Sub(g.Began) < plainLoadLimit:
		g.plainSign = now
	}
}

// Resume follows a start, before which the signs are not known.
func (g *Grace) Resume(now time.Time) { g.sign = now }

// End ends the grace.
func (g *Grace) End() { g.Tables = nil }

// missing returns a table that has not come back, or nil.
func (g *Grace) missing() *DroppedTable {
	if at := slices.IndexFunc(g.Tables, func(t DroppedTable) bool { return !t.Back }); at >= 0 {
		return &g.Tables[at]
	}
	return nil
}

// Left is the time until the grace is over, unless another sign comes. awaited says that a call of wait is under way.
func (g *Grace) Left(now time.Time, awaited bool) time.Duration {
	quiet := now.Sub(g.sign)
	left, onceBack, longest := graceWhileAwaited-quiet, graceOnceBack, longestGrace
	if g.onlyEmptied() {
		onceBack, longest = graceOnceEmptied, longestEmptiedGrace
	}
	if !awaited {
		left = onceBack - min(quiet, now.Sub(g.plainSign))
		if g.missing() != nil {
			left = max(left, graceWhileMissing-quiet)
		}
	}
	return max(0, min(left, longest-now.Sub(g.Began)))
}

// describe is the reason that the status shows for a job while the grace is in force.
func (g *Grace) describe(now time.Time) string {
	left := g.Left(now, false).Round(time.Second)
	if table := g.missing(); table != nil {
		return fmt.Sprintf("the table %s was dropped, and the documents stay for a grace time of %v more in case it comes back", table.Name, left)
	}
	if g.onlyEmptied() {
		return fmt.Sprintf("the table %s was emptied, and the documents stay for a grace time of %v more in case it is loaded again", g.Tables[0].Name, left)
	}
	return fmt.Sprintf("the table %s was dropped and is back, and the documents stay for a grace time of %v more in case its load goes on", g.Tables[0].Name, left)
}
