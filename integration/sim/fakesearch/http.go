package fakesearch

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A request is one HTTP request, with everything that its handler may use.
type request struct {
	*Engine
	now time.Time
	// target is the list of indexes in the path, and argument is what follows the endpoint, such as a document's id.
	target, argument string
	query            string
	body             value
	// status and filter are for the reply. A handler may change them.
	status int
	filter string
}

// An endpoint answers one kind of request.
type endpoint struct {
	handle func(*request) ([]byte, *failure)
	// parameters are those of the query that it understands, apart from filter_path.
	parameters []string
	// cached is set if the reply changes only when cluster.changed is called.
	cached bool
	// hasLines is set if the body is many lines of JSON.
	hasLines bool
}

// A route is a request's method and path. The argument is "*" where it may be anything.
type route struct {
	method         string
	hasTarget      bool
	name, argument string
}

var endpoints = map[route]endpoint{
	{"GET", true, "", ""}:           {handle: getIndexes, parameters: []string{"flat_settings", "ignore_unavailable", "expand_wildcards"}, cached: true},
	{"PUT", true, "", ""}:           {handle: createIndex},
	{"DELETE", true, "", ""}:        {handle: deleteIndexes},
	{"PUT", true, "_clone", "*"}:    {handle: cloneIndex},
	{"PUT", true, "_mapping", ""}:   {handle: putMapping},
	{"PUT", true, "_settings", ""}:  {handle: putSettings},
	{"POST", false, "_aliases", ""}: {handle: changeAliases},

	{"POST", true, "_bulk", ""}:    {handle: bulk, parameters: []string{"require_alias", "refresh"}, hasLines: true},
	{"PUT", true, "_doc", "*"}:     {handle: putDocument, parameters: []string{"version", "version_type", "refresh"}},
	{"DELETE", true, "_doc", "*"}:  {handle: deleteDocument, parameters: []string{"version", "version_type", "refresh"}},
	{"GET", true, "_doc", "*"}:     {handle: getDocument},
	{"POST", true, "_mget", ""}:    {handle: getDocuments, parameters: []string{"stored_fields"}},
	{"POST", true, "_refresh", ""}: {handle: refresh},

	{"POST", true, "_count", ""}:           {handle: count},
	{"POST", true, "_search", ""}:          {handle: search, parameters: []string{"scroll"}},
	{"POST", false, "_search", "scroll"}:   {handle: continueScroll},
	{"DELETE", false, "_search", "scroll"}: {handle: clearScroll},

	{"GET", true, "_recovery", ""}:                       {handle: recoveries, parameters: []string{"ignore_unavailable"}, cached: true},
	{"GET", true, "_stats", "refresh"}:                   {handle: refreshStats},
	{"GET", false, "_cluster", "*"}:                      {handle: health, cached: true},
	{"GET", false, "_nodes", "_local"}:                   {handle: nodeInfo},
	{"GET", false, "_index_template", ""}:                {handle: noTemplates},
	{"GET", false, "_template", ""}:                      {handle: noTemplates},
	{"POST", false, "_index_template", "*"}:              {handle: simulateTemplate},
	{"POST", false, "_security", "user/_has_privileges"}: {handle: hasPrivileges},
}

// An address is the key of a cached reply.
type address struct{ path, query string }

// RoundTrip applies the request at once.
func (e *Engine) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	status, reply := e.answer(r.Method, r.URL, body)
	answer := &struct { // one allocation for both
		response http.Response
		body     replyBody
	}{}
	answer.body.Reset(reply)
	answer.response = http.Response{
		StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{},
		Body: &answer.body, ContentLength: int64(len(reply)), Request: r,
	}
	return &answer.response, nil
}

type replyBody struct{ bytes.Reader }

func (*replyBody) Close() error { return nil }

// ServeHTTP applies the request at once.
func (e *Engine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	status, reply := e.answer(r.Method, r.URL, body)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply) // the client has gone
}

// readBody gives a copy that the engine owns, so documents can point into it.
func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, r.Context().Err()
	}
	defer r.Body.Close()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if r.ContentLength <= 0 {
		return io.ReadAll(r.Body)
	}
	body := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	return body, err
}

func (e *Engine) answer(method string, u *url.URL, body []byte) (status int, reply []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	at := address{u.Path, u.RawQuery}
	if cached := e.cluster.replies[at]; cached != nil && method == http.MethodGet {
		return http.StatusOK, cached
	}
	r := &request{Engine: e, now: time.Now(), query: u.RawQuery, body: body, status: http.StatusOK}
	chosen, failed := r.route(method, u.EscapedPath())
	if failed == nil {
		reply, failed = r.run(chosen)
	}
	if failed != nil {
		if failed.kind == unsupportedKind {
			e.noteUnsupported(method + " " + u.RequestURI() + ": " + failed.reason)
		}
		return failed.status, append(appendNumber(failed.appendTo([]byte{'{'}), "status", failed.status), '}')
	}
	if chosen.cached {
		e.cluster.replies[at] = reply
	}
	return r.status, reply
}

// route finds the endpoint, and reads the target and the argument from the path.
func (r *request) route(method, path string) (endpoint, *failure) {
	path = strings.TrimPrefix(path, "/")
	key := route{method: method, hasTarget: path != "" && path[0] != '_'}
	if key.hasTarget {
		r.target, path, _ = strings.Cut(path, "/")
	}
	key.name, key.argument, _ = strings.Cut(path, "/")
	r.target, _ = url.PathUnescape(r.target) // the path is validly escaped
	r.argument, _ = url.PathUnescape(key.argument)
	chosen, found := endpoints[key]
	if !found && key.argument != "" {
		key.argument = "*"
		chosen, found = endpoints[key]
	}
	if !found {
		return endpoint{}, unsupported("this endpoint")
	}
	return chosen, nil
}

func (r *request) run(chosen endpoint) ([]byte, *failure) {
	for pair := range strings.SplitSeq(r.query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if name != "" && name != "filter_path" && !slices.Contains(chosen.parameters, name) {
			return nil, unsupported("the parameter %s", name)
		}
	}
	if len(r.body) > 0 && !chosen.hasLines {
		var valid bool
		r.body, valid = parseValue(r.body)
		if !valid || !r.body.isObject() {
			return nil, unsupported("a body that is not a JSON object")
		}
	}
	r.filter = r.parameter("filter_path")
	reply, failed := chosen.handle(r)
	if failed != nil || r.filter == "" {
		return reply, failed
	}
	return appendFilteredObject(make([]byte, 0, len(reply)), reply, strings.Split(r.filter, ",")), nil
}

// parameter gives one of the query's, or "".
func (r *request) parameter(name string) string {
	for pair := range strings.SplitSeq(r.query, "&") {
		if each, escaped, _ := strings.Cut(pair, "="); each == name {
			text, _ := url.QueryUnescape(escaped) // a malformed one counts as absent
			return text
		}
	}
	return ""
}

// targets gives the indexes that the path names, each with the refreshes that have come due.
func (r *request) targets() ([]*index, *failure) {
	indexes, failed := r.cluster.resolve(r.target, r.parameter("ignore_unavailable") == "true")
	for _, x := range indexes {
		x.shard.catchUp(r.now)
	}
	return indexes, failed
}

var acknowledged = []byte(`{"acknowledged":true}`)
