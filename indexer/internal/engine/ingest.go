package engine

import (
	"context"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// Pipelines names the ingest pipelines that each write to the index passes.
func (i *Index) Pipelines() []string {
	names := []string{i.Setting("index.default_pipeline"), i.Setting("index.final_pipeline")}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "_none" })
}

// Pipeline gives an ingest pipeline's definition, or nil if there is none. It takes a privilege that is optional.
func (c *Client) Pipeline(ctx context.Context, name string) (Object, error) {
	var reply map[string]Object
	err := c.call(ctx, esapi.IngestGetPipelineRequest{PipelineID: escape(name)}, &reply)
	if StatusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	return reply[name], err
}
