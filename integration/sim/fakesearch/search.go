package fakesearch

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
)

// A hit is a document with its number in its shard, which is its sort value by _doc. As after a real merge, the
// documents are numbered anew at each refresh.
type hit struct {
	*document
	number int
}

// A view is how a search shows its hits.
type view struct {
	size                            int
	withVersion, withSource, sorted bool
	// fields, if set, are the only parts of _source to show.
	fields []string
}

func count(r *request) ([]byte, *failure) {
	hits, shards, failed := r.matching()
	out := appendNumber(append(make([]byte, 0, 80), '{'), "count", len(hits))
	return append(appendShards(out, shards, shards), '}'), cmp.Or(r.body.allow("query"), failed)
}

func search(r *request) ([]byte, *failure) {
	v, failed := parseView(r.body)
	if failed != nil {
		return nil, failed
	}
	hits, shards, failed := r.matching()
	if failed != nil {
		return nil, failed
	}
	found := &results{view: v, left: hits, total: len(hits), shards: shards}
	for after := range r.body.get("search_after").elements() {
		number, valid := after.integer()
		if !valid || !v.sorted {
			return nil, unsupported("search_after without a sort by _doc")
		}
		first, _ := slices.BinarySearchFunc(hits, number+1, func(h hit, number int64) int { return cmp.Compare(int64(h.number), number) })
		found.left = hits[first:]
	}
	if keep := r.parameter("scroll"); keep != "" {
		if failed := r.scrolls.keep(found, keep, r.now); failed != nil {
			return nil, failed
		}
	}
	out := found.nextPage()
	if aggregations := r.body.get("aggs"); aggregations != nil {
		out, failed = r.appendAggregation(out, aggregations, hits)
	}
	return append(out, '}'), failed
}

func parseView(body value) (view, *failure) {
	const maxResultWindow = 10_000
	v := view{size: 10, withSource: true}
	for name, option := range body.members() {
		switch string(name) {
		case "size":
			size, valid := option.integer()
			if !valid || size < 0 || size > maxResultWindow {
				return v, illegalArgument("size must be from 0 to [%d] but was [%s]", maxResultWindow, option)
			}
			v.size = int(size)
		case "version":
			v.withVersion = string(option) == "true"
		case "_source":
			v.withSource = string(option) != "false"
			for path := range option.elements() {
				if path.isString() {
					v.fields = append(v.fields, path.String())
				} else if path.isObject() {
					return v, unsupported("_source as an object")
				}
			}
		case "sort":
			for key := range option.elements() {
				if string(key) != `"_doc"` {
					return v, unsupported("a sort by %s", key)
				}
			}
			v.sorted = true
		case "query", "search_after", "aggs", "track_total_hits":
		default:
			return v, unsupported("the option %s of a search", name)
		}
	}
	return v, nil
}

// results are the hits of a search that it has yet to give.
type results struct {
	view
	left          []hit
	total, shards int
	scrollID      string
}

// nextPage gives a reply without its closing brace.
func (s *results) nextPage() []byte {
	page := s.left[:min(len(s.left), s.size)]
	s.left = s.left[len(page):]
	out := append(make([]byte, 0, 192+128*len(page)), `{"timed_out":false`...)
	if s.scrollID != "" {
		out = appendString(appendName(out, "_scroll_id"), s.scrollID)
	}
	out = append(appendShards(out, s.shards, s.shards), `,"hits":{"total":{`...)
	out = append(appendNumber(out, "value", s.total), `,"relation":"eq"},"hits":[`...)
	for _, each := range page {
		out = s.appendHit(separate(out), each)
	}
	return append(out, "]}"...)
}

func (v *view) appendHit(out []byte, h hit) []byte {
	out = h.appendRouting(appendIdentity(append(out, '{'), h.index, h.id))
	if v.withVersion {
		out = appendNumber(out, "_version", h.version)
	}
	if v.fields != nil {
		out = appendFilteredObject(appendName(out, "_source"), bytes.TrimSpace(h.source), v.fields)
	} else if v.withSource {
		out = append(appendName(out, "_source"), h.source...)
	}
	if v.sorted {
		out = append(strconv.AppendInt(append(out, `,"sort":[`...), int64(h.number), 10), ']')
	}
	return append(out, '}')
}
