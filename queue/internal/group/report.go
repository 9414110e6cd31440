package group

import (
	"cmp"
	"slices"

	"tailrace/queue/internal/offsets"
)

// A Report describes a group on one topic at one moment.
type Report struct {
	Group, Topic     string
	Outside, Expired bool
	Mode, Filter     string // empty without members
	Queues           []offsets.Counts
	Backlog          int64 // appended and not finished
	InFlight         int
	Members          []MemberReport
}

// A MemberReport describes one consumer.
type MemberReport struct {
	Name     string
	Remote   bool
	Queues   []int
	InFlight int
}

// Reports describes every group, by name and topic.
func (c *Coordinator) Reports() []Report {
	var reports []Report
	for _, g := range c.groups() {
		reports = append(reports, g.report())
	}
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic)) })
	return reports
}

func (g *Group) report() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := Report{Group: g.name, Topic: g.topic.Name, Outside: g.def.Outside, Expired: g.def.Expired, Queues: g.offsets()}
	for i, status := range r.Queues {
		finished := &g.queues[i].finished
		r.Backlog += status.Appended - finished.Floor - finished.Beyond()
	}
	for _, m := range g.members {
		member := MemberReport{Name: m.name, Remote: m.remote, Queues: []int{}}
		for i, q := range g.queues {
			if q.owner == m {
				member.Queues = append(member.Queues, i)
			}
		}
		for _, d := range m.out {
			member.InFlight += d.remaining
		}
		r.Mode, r.Filter, r.InFlight, r.Members = g.mode(), g.filter, r.InFlight+member.InFlight, append(r.Members, member)
	}
	return r
}
