package fakesearch

import (
	"maps"
	"net/http"
	"strconv"
	"time"
)

// scrolls are the searches that are being read a page at a time. Each sees the documents of the moment when it began.
type scrolls struct {
	open   map[string]scroll
	opened int // numbers them
}

type scroll struct {
	*results
	expires time.Time
}

// keep opens a scroll, or keeps an open one for longer.
func (s *scrolls) keep(found *results, duration string, now time.Time) *failure {
	lifetime, valid := parseDuration(duration)
	if !valid {
		return unsupported("a scroll that is kept for %q", duration)
	}
	if found.scrollID == "" {
		s.opened++
		found.scrollID = "scroll-" + strconv.Itoa(s.opened)
	}
	if s.open == nil {
		s.open = map[string]scroll{}
	}
	s.open[found.scrollID] = scroll{found, now.Add(lifetime)}
	return nil
}

// take removes a scroll from the open ones. It gives nil if that has expired, or never existed.
func (s *scrolls) take(id string, now time.Time) *results {
	maps.DeleteFunc(s.open, func(_ string, each scroll) bool { return now.After(each.expires) })
	found := s.open[id].results
	delete(s.open, id)
	return found
}

func continueScroll(r *request) ([]byte, *failure) {
	found := r.scrolls.take(r.body.get("scroll_id").String(), r.now)
	if found == nil {
		return nil, &failure{http.StatusNotFound, "search_phase_execution_exception", "all shards failed"}
	}
	failed := r.scrolls.keep(found, r.body.get("scroll").String(), r.now)
	return append(found.nextPage(), '}'), failed
}

func clearScroll(r *request) ([]byte, *failure) {
	if r.scrolls.take(r.body.get("scroll_id").String(), r.now) == nil {
		r.status = http.StatusNotFound
		return []byte(`{"succeeded":true,"num_freed":0}`), nil
	}
	return []byte(`{"succeeded":true,"num_freed":1}`), nil
}
