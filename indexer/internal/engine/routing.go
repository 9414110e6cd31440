package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// Routing makes the requests about documents that have a routing value although their rule gives none. Another program
// has written those, or an ingest pipeline has changed them. For a rule with routing, see Locator.
type Routing struct{ client *Client }

// Routing gives those requests for this cluster.
func (c *Client) Routing() Routing { return Routing{c} }

var hasRouting = Object{"exists": Object{"field": "_routing"}}

// Count counts the searchable documents that were written with a routing of their own.
func (r Routing) Count(ctx context.Context, index string) (int, error) {
	var reply struct {
		shards
		Count int
	}
	request := esapi.CountRequest{Index: only(index), Preference: r.client.replication.preference(index), Body: jsonBody(Object{"query": hasRouting})}
	if err := r.client.call(ctx, request, &reply); err != nil {
		return 0, err
	}
	return reply.Count, reply.requireAll(index)
}

// Strays visits the documents that their routing has put on a shard where a request by id does not find them.
func (r Routing) Strays(ctx context.Context, index string, visit func([]Document) error) error {
	return r.client.Scan(ctx, index, hasRouting, false, func(routed []Document) error {
		var asked []Object
		for _, each := range routed {
			asked = append(asked, Object{"_id": each.ID})
		}
		var byID, byRouting struct{ Docs []Document }
		if err := r.client.call(ctx, r.request(index, asked), &byID); err != nil {
			return err
		}
		for i, each := range routed {
			asked[i]["routing"] = each.Routing
		}
		// Asked second, so that a document which a write by id has just replaced is not taken for one.
		if err := r.client.call(ctx, r.request(index, asked), &byRouting); err != nil {
			return err
		}
		if len(byID.Docs) != len(routed) || len(byRouting.Docs) != len(routed) || slices.ContainsFunc(byID.Docs, func(d Document) bool { return d.Error != nil }) {
			return errors.New("the search engine did not answer for every document")
		}
		var strays []Document
		for i, each := range byRouting.Docs {
			if each.Routing == routed[i].Routing && byID.Docs[i].Routing != each.Routing {
				strays = append(strays, each)
			}
		}
		return visit(strays)
	})
}

// request asks for the routing of some documents.
func (r Routing) request(index string, documents []Object) esapi.MgetRequest {
	return esapi.MgetRequest{
		Index: escape(index), Preference: r.client.replication.preference(index), StoredFields: []string{"_routing"}, Body: jsonBody(Object{"docs": documents}),
	}
}

// Delete removes documents by their own routing, and counts those that the engine refused.
func (r Routing) Delete(ctx context.Context, index string, documents []Document) (refused int, err error) {
	if len(documents) == 0 {
		return 0, nil
	}
	var body, reply bytes.Buffer
	for _, each := range documents {
		if err := json.NewEncoder(&body).Encode(Object{"delete": Object{"_id": each.ID, "routing": each.Routing}}); err != nil {
			return 0, err
		}
	}
	refusals, err := r.client.Bulk(ctx, index, false, body.Bytes(), len(documents), &reply)
	return len(slices.DeleteFunc(refusals, func(refusal *Error) bool { return refusal == nil })), err
}
