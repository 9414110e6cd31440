package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"tailrace/internal/jsontext"
)

// An Action is an item of a bulk request, without its document.
type Action struct {
	ID      []byte
	Routing string // empty to route by id
	Version uint64
	Delete  bool
	// OrEqual lets it replace a document of the same version, and not only an older one.
	OrEqual bool
}

// Append starts the item. A write is followed by its document and a newline.
func (a Action) Append(body []byte) []byte {
	if a.Delete {
		body = append(body, `{"delete":{"_id":`...)
	} else {
		body = append(body, `{"index":{"_id":`...)
	}
	body = jsontext.AppendString(body, a.ID)
	if a.Routing != "" {
		body = jsontext.AppendString(append(body, `,"routing":`...), []byte(a.Routing))
	}
	body = strconv.AppendUint(append(body, `,"version":`...), a.Version, 10)
	if a.OrEqual {
		return append(body, `,"version_type":"external_gte"}}`+"\n"...)
	}
	return append(body, `,"version_type":"external"}}`+"\n"...)
}

// Bulk sends count items and gives each one's refusal, or nil if all were applied. With isAlias the engine will not
// create an index that has gone missing.
func (c *Client) Bulk(ctx context.Context, index string, isAlias bool, body []byte, count int, reply *bytes.Buffer) ([]*Error, error) {
	request := esapi.BulkRequest{
		Index: escape(index), Body: bytes.NewReader(body), Header: http.Header{"Content-Type": {"application/x-ndjson"}},
		FilterPath: []string{"errors", "items.*.status", "items.*.error"},
	}
	if isAlias {
		request.RequireAlias = new(true)
	}
	reply.Reset()
	x := exchange{client: c}
	if err := x.send(ctx, request, reply); err != nil {
		return nil, err
	}
	return readBulkReply(reply.Bytes(), count)
}

func readBulkReply(reply []byte, count int) ([]*Error, error) {
	if bytes.HasPrefix(reply, []byte(`{"errors":false,`)) && bytes.Count(reply, []byte(`"status":`)) == count {
		return nil, nil
	}
	type itemResult struct {
		Status int
		Error  *Error
	}
	var parsed struct {
		Items []struct{ Index, Delete itemResult }
	}
	if err := json.Unmarshal(reply, &parsed); err != nil || len(parsed.Items) != count {
		return nil, fmt.Errorf("the search engine answered for %d of %d documents", len(parsed.Items), count)
	}
	refusals := make([]*Error, count)
	for i, item := range parsed.Items {
		result, isDelete := item.Index, item.Delete.Status != 0
		if isDelete {
			result = item.Delete
		}
		if result.Error == nil && (result.Status/100 == 2 || isDelete && result.Status == http.StatusNotFound) {
			continue
		}
		refusals[i] = result.Error
		if result.Error == nil {
			refusals[i] = new(Error)
		}
		refusals[i].Status = result.Status
	}
	return refusals, nil
}

// A Verdict is what to do about a refused item.
type Verdict int

// The verdicts.
const (
	Retry    Verdict = iota // the fault is the engine's or the index's
	Outdated                // the index has this version or a later one
	Rejected                // the fault is the document's
)

// Verdict judges the refusal of one item.
func (e *Error) Verdict() Verdict {
	switch {
	case e.Status == http.StatusConflict:
		return Outdated
	case e.Status == http.StatusRequestEntityTooLarge, e.Type == "fail_processor_exception": // the latter has the status 500
		return Rejected
	case e.Status != http.StatusBadRequest, e.Type == "", e.Type == "index_closed_exception", e.Type == "cluster_block_exception",
		e.Type == "invalid_index_name_exception", e.Type == "validation_exception",
		strings.HasPrefix(e.Reason, "no write index is defined"), strings.HasPrefix(e.Reason, "pipeline with id"):
		return Retry
	}
	return Rejected
}

var currentVersion = regexp.MustCompile(`current version \[(\d+)\]`)

// CurrentVersion gives the version that made an item outdated, or 0.
func (e *Error) CurrentVersion() (version uint64) {
	if matches := currentVersion.FindAllStringSubmatch(e.Reason, -1); matches != nil { // the id comes first, and may hold anything
		version, _ = strconv.ParseUint(matches[len(matches)-1][1], 10, 64)
	}
	return version
}
