package filter

import (
	"slices"
	"sync"

	"tailrace/queue/internal/record"
)

// maxRemembered bounds the routes and matches that an index remembers together.
const maxRemembered = 1 << 14

// An Index holds the filters of one topic's subscriptions. For each type that a condition names it keeps what is left
// of the condition once that type is put in; conditions that other types can meet are on a fallback list, and those
// that a message without a type can meet on a third. The zero value is ready, and safe for concurrent use.
type Index struct {
	mu       sync.Mutex
	byType   map[string][]remainder
	fallback []remainder
	untyped  []remainder

	// Each route is matched once for all subscriptions.
	matches    map[*record.Route]map[*Subscription]bool
	remembered int
}

type remainder struct {
	subscription *Subscription
	condition    node
}

// A Subscription is a filter in an index.
type Subscription struct {
	*Filter
	index *Index
	named map[string]bool
}

// Add files a filter until the result is closed.
func (x *Index) Add(f *Filter) *Subscription {
	s := &Subscription{f, x, map[string]bool{}}
	collectTypes(f.condition, s.named)
	file := func(list []remainder, evaluate func(node) node) []remainder {
		condition := simplify(f.condition, evaluate)
		if value, constant := condition.(truth); constant && value != yes {
			return list
		}
		return append(list, remainder{s, condition})
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byType == nil {
		x.byType = map[string][]remainder{}
	}
	for name := range s.named {
		x.byType[name] = file(x.byType[name], given(&record.Route{Properties: map[string]string{TypeProperty: name}}))
	}
	x.fallback, x.untyped, x.matches = file(x.fallback, givenUnnamed), file(x.untyped, given(&record.Route{})), nil
	return s
}

// Close takes the filter out of its index.
func (s *Subscription) Close() {
	x, own := s.index, func(r remainder) bool { return r.subscription == s }
	x.mu.Lock()
	defer x.mu.Unlock()
	for name := range s.named {
		if x.byType[name] = slices.DeleteFunc(x.byType[name], own); len(x.byType[name]) == 0 {
			delete(x.byType, name)
		}
	}
	x.fallback, x.untyped, x.matches = slices.DeleteFunc(x.fallback, own), slices.DeleteFunc(x.untyped, own), nil
}

// Match gives what the filter alone would.
func (s *Subscription) Match(route *record.Route) bool {
	x := s.index
	x.mu.Lock()
	defer x.mu.Unlock()
	matched, found := x.matches[route]
	if !found {
		if x.matches == nil || x.remembered > maxRemembered {
			x.matches, x.remembered = map[*record.Route]map[*Subscription]bool{}, 0
		}
		matched = map[*Subscription]bool{}
		x.each(route, func(match *Subscription) { matched[match] = true })
		x.matches[route] = matched
		x.remembered += 16 + len(matched)
	}
	return matched[s]
}

func (x *Index) each(route *record.Route, match func(*Subscription)) {
	name, typed := route.Properties[TypeProperty]
	candidates, fallback := x.untyped, []remainder(nil)
	if typed {
		candidates, fallback = x.byType[name], x.fallback
	}
	for _, r := range candidates {
		if r.matches(route) {
			match(r.subscription)
		}
	}
	for _, r := range fallback {
		// What the fallback says of a type that the condition names is beside the point.
		if r.matches(route) && !r.subscription.named[name] {
			match(r.subscription)
		}
	}
}

func (r remainder) matches(route *record.Route) bool {
	return r.condition.eval(route) == yes && r.subscription.matchesTag(route)
}
