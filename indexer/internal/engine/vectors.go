package engine

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// vectorsParameter is not in esapi 8. An engine that does not know it refuses the request, and never leaves vectors out.
const vectorsParameter = "_source_exclude_vectors"

var errNoVectorsParameter = errors.New("the search engine does not know " + vectorsParameter)

type vectorsKey struct{}

// WithVectors repeats a read of documents, and asks for the vectors that Elasticsearch 9.2 leaves out of _source by
// default. It gives the earlier documents if the engine is not one that does so.
func WithVectors(ctx context.Context, earlier []Document, read func(context.Context) ([]Document, error)) ([]Document, error) {
	documents, err := read(context.WithValue(ctx, vectorsKey{}, true))
	if errors.Is(err, errNoVectorsParameter) {
		return earlier, nil
	}
	return documents, err
}

// callForDocuments is call for a request that WithVectors applies to.
func (c *Client) callForDocuments(ctx context.Context, request esapi.Request, reply any) error {
	if ctx.Value(vectorsKey{}) == nil {
		return c.call(ctx, request, reply)
	}
	err := c.call(ctx, vectorsRequest{request}, reply)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusBadRequest && strings.Contains(refusal.Reason, vectorsParameter) {
		return errNoVectorsParameter
	}
	return err
}

type vectorsRequest struct{ request esapi.Request }

// Do sends the request with the parameter.
func (r vectorsRequest) Do(ctx context.Context, transport esapi.Transport) (*esapi.Response, error) {
	return r.request.Do(ctx, vectorsTransport{transport})
}

type vectorsTransport struct{ next esapi.Transport }

// Perform adds the parameter.
func (t vectorsTransport) Perform(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	query.Set(vectorsParameter, "false")
	request.URL.RawQuery = query.Encode()
	return t.next.Perform(request)
}
