package fakesearch

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

// matching gives the searchable documents of the request's indexes that match its query, and the number of shards.
func (r *request) matching() (hits []hit, shards int, failed *failure) {
	indexes, failed := r.targets()
	if failed != nil {
		return nil, 0, failed
	}
	matches, failed := parseQuery(r.body.get("query"), indexes)
	if failed != nil {
		return nil, 0, failed
	}
	for _, x := range indexes {
		hits = slices.Grow(hits, len(x.shard.searchable))
		for number, d := range x.shard.searchable {
			if matches(d) {
				hits = append(hits, hit{d, number})
			}
		}
	}
	if len(indexes) > 1 {
		slices.SortStableFunc(hits, func(a, b hit) int { return a.number - b.number })
	}
	return hits, len(indexes), nil
}

func parseQuery(query value, indexes []*index) (matches func(*document) bool, failed *failure) {
	kind, options := query.sole()
	switch {
	case query == nil || string(kind) == "match_all":
		return func(*document) bool { return true }, nil
	case string(kind) == "exists" && options.get("field").String() == "_routing":
		return func(d *document) bool { return d.routing != "" }, nil
	case string(kind) == "terms":
		name, terms := options.sole()
		path, wanted := string(name), map[string]bool{}
		for term := range terms.elements() {
			wanted[term.String()] = true
		}
		return func(d *document) (found bool) {
			d.visitTerms(path, func(term []byte) { found = found || wanted[string(term)] })
			return found
		}, requireKeyword(indexes, path)
	}
	return nil, unsupported("the query %s", kind)
}

func requireKeyword(indexes []*index, path string) *failure {
	for _, x := range indexes {
		if f := x.mapping.find(path); f != nil && f.kind != "keyword" {
			return unsupported("the terms of %s, which has the type %s", path, f.kind)
		}
	}
	return nil
}

// visitTerms visits the values of a keyword field, if it was mapped when the document was written.
func (d *document) visitTerms(path string, visit func(term []byte)) {
	if d.mapping.find(path) != nil {
		visitValues(bytes.TrimSpace(d.source), path, visit)
	}
}

func visitValues(v value, path string, visit func([]byte)) {
	step, rest, _ := strings.Cut(path, ".")
	for element := range v.elements() {
		switch {
		case element.isArray():
			visitValues(element, path, visit)
		case path != "":
			visitValues(element.get(step), rest, visit)
		case !element.isNull():
			visit(element.text())
		}
	}
}

// appendAggregation answers one composite aggregation over the terms of one field.
func (r *request) appendAggregation(out []byte, aggregations value, hits []hit) ([]byte, *failure) {
	name, aggregation := aggregations.sole()
	kind, composite := aggregation.sole()
	sources := slices.Collect(composite.get("sources").elements())
	if string(kind) != "composite" || len(sources) != 1 || composite.allow("size", "sources", "after") != nil {
		return nil, unsupported("the aggregation %s", []byte(aggregations))
	}
	key, source := sources[0].sole()
	option, path := source.get("terms").sole()
	size, hasSize := composite.get("size").integer()
	if string(option) != "field" || !hasSize {
		return nil, unsupported("the aggregation %s", []byte(aggregations))
	}
	indexes, _ := r.targets() // the search has found them
	field, after := path.String(), composite.get("after").get(string(key))
	if failed := requireKeyword(indexes, field); failed != nil {
		return nil, failed
	}
	holders := map[string][]*document{}
	for _, each := range hits {
		each.visitTerms(field, func(term []byte) {
			if after == nil || bytes.Compare(term, after.text()) > 0 {
				holders[string(term)] = append(holders[string(term)], each.document)
			}
		})
	}
	terms := slices.Sorted(maps.Keys(holders))
	out = append(appendName(append(out, `,"aggregations":{`...), string(name)), `{"buckets":[`...)
	for _, term := range terms[:min(len(terms), int(size))] {
		out = append(appendString(appendName(append(separate(out), `{"key":{`...), string(key)), term), '}')
		out = append(appendNumber(out, "doc_count", len(slices.Compact(holders[term]))), '}')
	}
	return append(out, "]}}"...), nil
}
