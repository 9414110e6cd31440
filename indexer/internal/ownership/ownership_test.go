package ownership

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestJudge(t *testing.T) {
	production := Source{Server: "a", Database: "shop", Address: "db:3306"}
	promoted := Source{Server: "b", Database: "shop", Address: "db:3306"}
	moved := Source{Server: "a", Database: "shop", Address: "elsewhere:3306"}
	otherDatabase := Source{Server: "a", Database: "staging", Address: "db:3306"}
	stamp := func(source Source, pipeline string, term int, started int64) *Stamp {
		return &Stamp{Source: source, Pipeline: pipeline, Rule: "r", Term: term, Started: started}
	}
	own, me := *stamp(production, "x", 2, 100), *stamp(production, "x", 0, 500)
	forced := stamp(production, "y", 3, 900)
	forced.ForcedAt = 950
	otherRule := stamp(production, "x", 3, 300)
	otherRule.Rule = "s"

	for name, c := range map[string]struct {
		found    *Stamp
		claimant Claimant
		want     Verdict
	}{
		"an index without a stamp":               {nil, Claimant{Now: me}, Sign},
		"a restart":                              {&own, Claimant{Now: me, Last: own}, Keep},
		"a new address":                          {&own, Claimant{Now: *stamp(moved, "x", 0, 500), Last: own}, Keep},
		"a crash before the stamp was stored":    {&own, Claimant{Now: me}, Keep},
		"a failover":                             {&own, Claimant{Now: *stamp(promoted, "x", 0, 500), Last: own, HasOwned: true}, Sign},
		"a lost data directory":                  {&own, Claimant{Now: *stamp(moved, "y", 0, 500)}, Reclaim},
		"another data directory in between":      {stamp(production, "y", 3, 300), Claimant{Now: me, Last: own}, Reclaim},
		"a backup from before a change of rule":  {otherRule, Claimant{Now: me, Last: own}, Reclaim},
		"a backup from before a failover":        {stamp(promoted, "x", 3, 300), Claimant{Now: me, Last: own}, Reclaim},
		"an engine with older files":             {stamp(promoted, "old", 1, 50), Claimant{Now: me, Last: own, HasOwned: true}, Reclaim},
		"older files, before a stamp was stored": {&own, Claimant{Now: *stamp(production, "y", 0, 500), HasOwned: true}, Reclaim},
		"a stamp that was erased":                {nil, Claimant{Now: me, Last: own, HasOwned: true}, Reclaim},
		"another server":                         {&own, Claimant{Now: *stamp(promoted, "y", 0, 500)}, Refuse},
		"another database":                       {&own, Claimant{Now: *stamp(otherDatabase, "y", 0, 500)}, Refuse},
		"taken over while stopped":               {stamp(promoted, "y", 3, 300), Claimant{Now: me, Last: own}, Refuse},
		"taken over by force while running":      {forced, Claimant{Now: me, Last: own, HasOwned: true}, Refuse},
		"displaced by a younger process":         {stamp(production, "y", 3, 900), Claimant{Now: me, Last: own, HasOwned: true}, Reclaim},
		"displaced by an older process":          {stamp(production, "y", 3, 50), Claimant{Now: me, Last: own, HasOwned: true}, Refuse},
		"a cloned directory that has lost, anew": {stamp(promoted, "x", 3, 50), Claimant{Now: me, Last: own, Lost: true}, Refuse},
	} {
		assert.Equal(t, c.want, Judge(c.found, c.claimant), name)
	}
}

func TestANewStampOutranksAllBeforeIt(t *testing.T) {
	claimant := Claimant{Last: Stamp{Term: 4}}
	assert.Equal(t, 5, claimant.Next(nil).Term)
	assert.Equal(t, 5, claimant.Next(&Stamp{Term: 2}).Term)
	assert.Equal(t, 8, claimant.Next(&Stamp{Term: 7}).Term)
}

func TestHandOverLeft(t *testing.T) {
	now := time.UnixMilli(1_800_000_000_000)
	assert.Zero(t, Stamp{}.HandOverLeft(now))
	assert.Equal(t, HandOverTime-time.Second, Stamp{ForcedAt: now.UnixMilli() - 1000}.HandOverLeft(now))
	assert.Zero(t, Stamp{ForcedAt: now.Add(time.Hour).UnixMilli()}.HandOverLeft(now))
}
