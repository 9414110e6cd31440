package lagmon

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tailrace/internal/config"
)

// A waitRequest says what a call of wait is for.
type waitRequest struct {
	strict bool
	// names are sorted, and nil for all indexes.
	names []string
	// gtids is empty unless the caller has named transactions.
	gtids string
}

func (m *Monitor) serveWait(r *http.Request) (any, error) {
	var body struct {
		Timeout string   `json:"timeout"`
		Strict  bool     `json:"strict"`
		Index   nameList `json:"index"`
		GTID    *string  `json:"gtid"`
	}
	if err := readBody(r, &body); err != nil {
		return nil, err
	}
	// URL.Query would drop a parameter that it cannot read, and the wait would then succeed too early.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, requestError("the query cannot be read: " + err.Error())
	}
	timeout, err := parseSpan("timeout", cmp.Or(query.Get("timeout"), body.Timeout), defaultWait, maxWait)
	if err != nil {
		return nil, err
	}
	request := waitRequest{strict: body.Strict}
	if query.Has("strict") {
		if request.strict, err = strconv.ParseBool(cmp.Or(query.Get("strict"), "true")); err != nil {
			return nil, requestError("strict must be true or false")
		}
	}
	if request.names, err = parseNames(append(query["index"], body.Index...)); err != nil {
		return nil, err
	}
	sets := query["gtid"]
	if body.GTID != nil {
		sets = append(sets, *body.GTID)
	}
	if slices.ContainsFunc(sets, func(set string) bool { return strings.TrimSpace(set) == "" }) {
		return nil, requestError("gtid is empty; give a GTID set, or leave it out if the server has no GTIDs")
	}
	request.gtids = strings.Join(sets, ",")
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	return m.wait(ctx, request)
}

// A nameList is a JSON array of strings, or one string.
type nameList []string

func (l *nameList) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(l))
}

// parseNames splits lists with commas, and sorts the names so that callers who mean the same indexes share their refreshes.
func parseNames(lists []string) (names []string, err error) {
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	slices.Sort(names)
	if len(names) > 0 && names[0] == "" {
		return nil, requestError("index has an empty name; leave it out to wait for all indexes")
	}
	return slices.Compact(names), nil
}

// covers reports whether the call is for an index.
func (r waitRequest) covers(name string) bool {
	_, named := slices.BinarySearch(r.names, name)
	return named || r.names == nil
}

// An unknownIndexesError lists the names in a request that no index has.
type unknownIndexesError struct {
	names []string
	hint  string
}

func (u *unknownIndexesError) Error() string {
	const maxListed = 10
	listed := make([]string, min(len(u.names), maxListed))
	for i := range listed {
		listed[i] = fmt.Sprintf("%.255q", u.names[i])
	}
	return "there is no such index: " + strings.Join(listed, ", ") + cmp.Or(u.hint, "; `tailrace status --all` lists the indexes")
}

func (*unknownIndexesError) Unwrap() error { return ErrNotFound }

// requireKnown fails unless each name in the request is among the indexes.
func (r waitRequest) requireKnown(indexes []Index) error {
	if r.names == nil {
		return nil
	}
	known := make([]string, len(indexes))
	for i := range indexes {
		known[i] = indexes[i].Name
	}
	slices.Sort(known)
	unknown := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool {
		_, found := slices.BinarySearch(known, name)
		return found
	})
	if len(unknown) == 0 {
		return nil
	}
	return &unknownIndexesError{names: unknown, hint: config.Nearest(unknown[0], known)}
}
