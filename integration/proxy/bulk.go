package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

const (
	queueFull = `{"type":"es_rejected_execution_exception","reason":"the write queue is full"}`
	// longestRecorded bounds the memory that the record of writes takes.
	longestRecorded = 4 << 10
)

// A Write is one item of a bulk request.
type Write struct {
	ID     string
	Delete bool
	Source json.RawMessage // in the record, nil if over 4 KiB
	Index  string          // in the record, the real index that took it
	SeqNo  int64           // in the record, its place in the order in which the engine applied this id's writes

	action string
	lines  []byte
}

func parseBulk(body []byte) ([]Write, error) {
	var writes []Write
	for len(bytes.TrimSpace(body)) > 0 {
		line, rest, _ := bytes.Cut(body, []byte("\n"))
		var header map[string]struct {
			ID string `json:"_id"`
		}
		if err := json.Unmarshal(line, &header); err != nil {
			return nil, fmt.Errorf("bulk action %d: %w", len(writes), err)
		}
		var write Write
		for action, target := range header {
			write = Write{ID: target.ID, Delete: action == "delete", action: action}
		}
		if !write.Delete {
			write.Source, rest, _ = bytes.Cut(rest, []byte("\n"))
		}
		write.lines, body = body[:len(body)-len(rest)], rest
		writes = append(writes, write)
	}
	return writes, nil
}

// An outcome is the engine's answer to one write.
type outcome map[string]json.RawMessage

// forwardBulk asks the engine for its whole reply, since the record needs fields that the client
// may have filtered out, and then filters the reply as the engine would have.
func (p *Search) forwardBulk(request *Request, reject map[int]bool) (reply, error) {
	var body []byte
	for i, write := range request.Writes {
		if !reject[i] {
			body = append(body, write.lines...)
		}
	}
	query := request.URL.Query()
	filter := query.Get("filter_path")
	query.Del("filter_path")
	var applied struct{ Items []map[string]outcome }
	if body != nil {
		answer, err := p.forward(request.Request, request.URL.EscapedPath()+"?"+query.Encode(), body)
		if err != nil || answer.status != http.StatusOK {
			return answer, err
		}
		if err := json.Unmarshal(answer.body, &applied); err != nil {
			return reply{}, err
		}
	}
	var items []map[string]outcome
	failed := false
	for i, write := range request.Writes {
		result := outcome{"status": []byte("429"), "error": []byte(queueFull)}
		if !reject[i] {
			result, applied.Items = applied.Items[0][write.action], applied.Items[1:]
		}
		if result["error"] == nil {
			p.record(write, result)
		} else {
			failed = true
		}
		if result.keep(filter); len(result) > 0 {
			items = append(items, map[string]outcome{write.action: result})
		}
	}
	answer, err := json.Marshal(struct {
		Errors bool                 `json:"errors"`
		Items  []map[string]outcome `json:"items,omitempty"`
	}{failed, items})
	return reply{http.StatusOK, jsonHeader, answer}, err
}

func (o outcome) keep(filter string) {
	if filter == "" || strings.Contains(","+filter+",", ",items,") {
		return
	}
	for field := range o {
		if !strings.Contains(filter, "."+field) {
			delete(o, field)
		}
	}
}

func (p *Search) record(write Write, result outcome) {
	kept := Write{ID: write.ID, Delete: write.Delete, Index: strings.Trim(string(result["_index"]), `"`)}
	kept.SeqNo, _ = strconv.ParseInt(string(result["_seq_no"]), 10, 64)
	if len(write.Source) <= longestRecorded {
		kept.Source = bytes.Clone(write.Source)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes = append(p.writes, kept)
}
