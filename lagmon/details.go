package lagmon

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/explanation"
	"tailrace/internal/pace"
	"tailrace/lagmon/report"
)

const (
	detailsTimeout = 30 * time.Second
	// detailsAtOnce bounds the comparisons, whose documents may be very large, and separately the explanations.
	detailsAtOnce = 2
)

// Documents show and repair single documents. Their errors are as those of Controls.
type Documents interface {
	Compare(ctx context.Context, index, id string) (report.Comparison, error)
	// Repair has a document written again, or deleted if it has no row. It returns once that is durably asked for.
	Repair(ctx context.Context, index, id string) error
}

// Rules describe the rule of an index. Their errors are as those of Controls.
type Rules interface {
	// YAML gives the rule as a file would have it.
	YAML(index string) (string, error)
	Explain(ctx context.Context, index string) (explanation.Index, error)
}

// details serves the routes that show a rule or a document.
type details struct {
	monitor               *Monitor
	comparing, explaining pace.Slots
}

func newDetails(m *Monitor) *details {
	return &details{monitor: m, comparing: make(pace.Slots, detailsAtOnce), explaining: make(pace.Slots, detailsAtOnce)}
}

// namedIndex gives the index in a request's query.
func namedIndex(r *http.Request) (string, error) {
	index := r.URL.Query().Get("index")
	if index == "" {
		return "", requestError("name an index: " + r.URL.Path + "?index=NAME")
	}
	return index, nil
}

// within does work in one of the slots. detailsTimeout covers the wait for it too.
func within(ctx context.Context, slots pace.Slots, work func(context.Context) (any, error)) (reply any, err error) {
	bounded, cancel := context.WithTimeout(ctx, detailsTimeout)
	defer cancel()
	if err = slots.Take(bounded); err == nil {
		defer slots.Release()
		reply, err = work(bounded)
	}
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return nil, timeoutError(fmt.Sprintf("MySQL or the search engine did not answer within %v", detailsTimeout))
	}
	return reply, err
}

func (d *details) serveRule(r *http.Request) (any, error) {
	index, err := namedIndex(r)
	if err != nil {
		return nil, err
	}
	text, err := d.monitor.options.Rules.YAML(index)
	return report.Rule{Index: index, YAML: text}, err
}

func (d *details) serveExplanation(r *http.Request) (any, error) {
	index, err := namedIndex(r)
	if err != nil {
		return nil, err
	}
	return within(r.Context(), d.explaining, func(ctx context.Context) (any, error) { return d.monitor.options.Rules.Explain(ctx, index) })
}

func (d *details) serveComparison(r *http.Request) (any, error) {
	index, id := r.URL.Query().Get("index"), r.URL.Query().Get("id")
	if index == "" || id == "" {
		return nil, requestError("name an index and a document: /v1/document?index=NAME&id=ID")
	}
	return within(r.Context(), d.comparing, func(ctx context.Context) (any, error) { return d.monitor.options.Documents.Compare(ctx, index, id) })
}

func (d *details) serveRepair(r *http.Request) (any, error) {
	var body struct {
		Index string `json:"index"`
		ID    string `json:"id"`
	}
	if err := readBody(r, &body); err != nil {
		return nil, err
	}
	if body.Index == "" || body.ID == "" {
		return nil, requestError(`name an index and a document: {"index": "products", "id": "7"}`)
	}
	if err := d.monitor.options.Documents.Repair(r.Context(), body.Index, body.ID); err != nil {
		return nil, err
	}
	d.monitor.options.Logger.Info("repairing a document on request", zap.String("index", body.Index))
	d.monitor.noteRepair(body.Index)
	return map[string]bool{"requested": true}, nil
}
