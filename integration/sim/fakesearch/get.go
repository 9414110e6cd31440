package fakesearch

import "net/http"

// singleTarget gives the index for a request by id. Such a request sees every write, refreshed or not.
func (r *request) singleTarget() (*index, *failure) {
	indexes, failed := r.targets()
	if failed != nil {
		return nil, failed
	}
	if len(indexes) != 1 {
		return nil, illegalArgument("alias [%s] has more than one index associated with it, can't execute a single index op", r.target)
	}
	return indexes[0], nil
}

func getDocument(r *request) ([]byte, *failure) {
	x, failed := r.singleTarget()
	if failed != nil {
		return nil, failed
	}
	if x.shard.current[r.argument] == nil {
		r.status = http.StatusNotFound
	}
	return appendCurrent(nil, x, r.argument, true), nil
}

func getDocuments(r *request) ([]byte, *failure) {
	name, asked := r.body.sole()
	if string(name) != "ids" && string(name) != "docs" {
		return nil, unsupported("a body without exactly one of ids and docs")
	}
	x, failed := r.singleTarget()
	withSource := r.parameter("stored_fields") == ""
	out := append(make([]byte, 0, 32*len(asked)), `{"docs":[`...)
	for id := range asked.elements() {
		if id.isObject() { // its routing does not matter, since there is one shard
			id = id.get("_id")
		}
		out = separate(out)
		if failed != nil {
			out = append(failed.appendTo(append(appendIdentity(append(out, '{'), r.target, id.String()), ',')), '}')
		} else {
			out = appendCurrent(out, x, id.String(), withSource)
		}
	}
	return append(out, "]}"...), nil
}

func appendCurrent(out []byte, x *index, id string, withSource bool) []byte {
	out = appendIdentity(append(out, '{'), x.name, id)
	d := x.shard.current[id]
	if d == nil {
		return append(out, `,"found":false}`...)
	}
	out = append(d.appendRouting(appendNumber(out, "_version", d.version)), `,"found":true`...)
	if withSource {
		out = append(appendName(out, "_source"), d.source...)
	}
	return append(out, '}')
}

func appendIdentity(out []byte, index, id string) []byte {
	return appendString(append(appendString(append(out, `"_index":`...), index), `,"_id":`...), id)
}

func (d *document) appendRouting(out []byte) []byte {
	if d.routing == "" {
		return out
	}
	return appendString(appendName(out, "_routing"), d.routing)
}
