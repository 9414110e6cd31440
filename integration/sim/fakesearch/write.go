package fakesearch

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// A write indexes or deletes one document.
type write struct {
	id, routing string
	source      []byte // nil for a delete
	// version is the external one. Without one it is -1, until the engine has chosen the next.
	version int64
}

// apply makes one write, and gives its status.
func (r *request) apply(x *index, w *write) (status int, failed *failure) {
	if failed := x.blocked(writeBlock, floodBlock); failed != nil {
		return 0, failed
	}
	// As in a real engine, a document is parsed before its version is looked at. So even an outdated one can add fields.
	if w.source != nil {
		admitted, failed := x.mapping.admit(w.source)
		if failed != nil {
			return 0, failed
		}
		if admitted != x.mapping {
			x.mapping = admitted
			r.cluster.changed()
		}
	}
	gcDeletes := r.options.GCDeletes
	if gcDeletes == 0 {
		gcDeletes = x.settings.gcDeletes()
	}
	current, known := x.shard.version(w.id, r.now, gcDeletes)
	if w.version < 0 {
		w.version = current + 1
	} else if known && current >= w.version {
		const format = "[%s]: version conflict, current version [%d] is higher or equal to the one provided [%d]"
		return 0, &failure{http.StatusConflict, "version_conflict_engine_exception", fmt.Sprintf(format, w.id, current, w.version)}
	}
	existed := x.shard.current[w.id] != nil
	if w.source == nil {
		x.shard.delete(w.id, w.version, r.now)
	} else {
		x.shard.put(&document{index: x.name, id: w.id, routing: w.routing, version: w.version, source: w.source, mapping: x.mapping})
	}
	if r.options.OnWrite != nil {
		r.options.OnWrite(x.name, w.id, w.version, w.source)
	}
	switch {
	case existed:
		return http.StatusOK, nil
	case w.source == nil:
		return http.StatusNotFound, nil
	}
	return http.StatusCreated, nil
}

// writeTarget gives the index that takes the request's writes. If the name is free, an index is created for any write
// other than a delete without a version. require_alias prevents that only if some write is not a delete.
func (r *request) writeTarget(writes []write, requireAlias bool) (*index, *failure) {
	indexes := slices.ContainsFunc(writes, func(w write) bool { return w.source != nil })
	versioned := slices.ContainsFunc(writes, func(w write) bool { return w.version >= 0 })
	mayCreate := indexes && !requireAlias || !indexes && versioned
	if mayCreate && r.cluster.named(r.target) == nil && !r.cluster.isAlias(r.target) {
		if failed := r.cluster.add(&index{name: r.target, mapping: emptyMapping}, r.now); failed != nil {
			return nil, failed
		}
	}
	x, failed := r.cluster.writeIndex(r.target)
	if failed == nil {
		x.shard.catchUp(r.now)
	}
	return x, failed
}

func (r *request) refreshIfAsked(x *index) {
	if asked := r.parameter("refresh"); x != nil && asked != "" && asked != "false" {
		x.shard.refresh()
	}
}

func bulk(r *request) ([]byte, *failure) {
	writes, failed := parseBulk(r.body)
	if failed != nil {
		return nil, failed
	}
	requireAlias := r.parameter("require_alias") == "true"
	x, noTarget := r.writeTarget(writes, requireAlias)
	var notAlias *failure
	if requireAlias && !r.cluster.isAlias(r.target) {
		notAlias = noSuchIndex(r.target)
		notAlias.reason += " and [require_alias] request flag is [true] and [" + r.target + "] is not an alias"
	}
	// The reply holds only these, so Tailrace's filter would cost time and remove nothing.
	if r.filter == "errors,items.*.status,items.*.error" {
		r.filter = ""
	}
	const start = `{"errors":false,"items":[`
	out := append(make([]byte, 0, 32*(len(writes)+1)), start...)
	anyFailed := false
	for i := range writes {
		w, action := &writes[i], `{"delete":{`
		status, failed := 0, noTarget
		if w.source != nil {
			action = `{"index":{`
		}
		if w.source != nil && notAlias != nil {
			failed = notAlias
		} else if failed == nil {
			status, failed = r.applyItem(x, w)
		}
		out = append(separate(out), action...)
		if failed != nil {
			out = failed.appendTo(append(appendNumber(out, "status", failed.status), ','))
			anyFailed = true
		} else {
			out = appendNumber(out, "status", status)
		}
		out = append(out, "}}"...)
	}
	r.refreshIfAsked(x)
	if anyFailed {
		out = slices.Replace(out, 0, len(start), []byte(`{"errors":true,"items":[`)...)
	}
	return append(out, "]}"...), nil
}

func (r *request) applyItem(x *index, w *write) (status int, failed *failure) {
	if r.options.RejectItem != nil {
		if status := r.options.RejectItem(x.name, w.id); status != 0 {
			return 0, injected(status)
		}
	}
	return r.apply(x, w)
}

func parseBulk(body []byte) ([]write, *failure) {
	newline := []byte("\n")
	if !bytes.HasSuffix(body, newline) {
		return nil, illegalArgument(`The bulk request must be terminated by a newline [\n]`)
	}
	writes := make([]write, 0, bytes.Count(body, newline)/2+1)
	for len(body) > 0 {
		var line []byte
		line, body, _ = bytes.Cut(body, newline)
		action, valid := parseValue(line)
		if !valid {
			return nil, unsupported("an action that is not JSON")
		}
		verb, options := action.sole()
		w, failed := parseAction(options)
		if failed != nil {
			return nil, failed
		}
		switch string(verb) {
		case "index":
			line, body, _ = bytes.Cut(body, newline)
			w.source = slices.Clip(line)
		case "delete":
		default:
			return nil, unsupported("the bulk action %s", verb)
		}
		writes = append(writes, w)
	}
	return writes, nil
}

func parseAction(options value) (write, *failure) {
	var w write
	var version, versionType []byte
	for name, v := range options.members() {
		switch string(name) {
		case "_id":
			w.id = v.String()
		case "routing":
			w.routing = v.String()
		case "version":
			version = v.text()
		case "version_type":
			versionType = v.text()
		default:
			return w, unsupported("the option %s of a bulk action", name)
		}
	}
	return w.withVersion(version, versionType)
}

// withVersion sets the version, and checks the write as a whole.
func (w write) withVersion(version, versionType []byte) (write, *failure) {
	const maxIDBytes = 512
	switch {
	case w.id == "":
		return w, unsupported("a write without an id")
	case len(w.id) > maxIDBytes:
		const format = "Validation Failed: 1: id [%s] is too long, must be no longer than %d bytes but was: %d;"
		return w, badRequest("action_request_validation_exception", format, w.id, maxIDBytes, len(w.id))
	case len(version) == 0 && len(versionType) == 0:
		w.version = -1
		return w, nil
	}
	var err error
	w.version, err = strconv.ParseInt(string(version), 10, 64)
	if err != nil || w.version < 0 || string(versionType) != "external" {
		return w, unsupported("the version %s of type %q", version, versionType)
	}
	return w, nil
}

func putDocument(r *request) ([]byte, *failure) {
	if len(r.body) == 0 {
		return nil, badRequest("parse_exception", "request body is required")
	}
	return r.writeOne(r.body)
}

func deleteDocument(r *request) ([]byte, *failure) { return r.writeOne(nil) }

func (r *request) writeOne(source []byte) ([]byte, *failure) {
	w, failed := write{id: r.argument, source: source}.withVersion([]byte(r.parameter("version")), []byte(r.parameter("version_type")))
	if failed != nil {
		return nil, failed
	}
	x, failed := r.writeTarget([]write{w}, false)
	if failed != nil {
		return nil, failed
	}
	r.status, failed = r.apply(x, &w)
	r.refreshIfAsked(x)
	return append(appendNumber(appendIdentity([]byte{'{'}, x.name, w.id), "_version", w.version), '}'), failed
}
