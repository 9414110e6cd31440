package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

const (
	scrollSize        = 2000
	scrollKeptMinutes = 10
)

// A Document is one that the engine holds.
type Document struct {
	ID      string          `json:"_id"`
	Version uint64          `json:"_version"`
	Routing string          `json:"_routing"`
	Found   bool            `json:"found"`
	Source  json.RawMessage `json:"_source"`
	Error   *Error          `json:"error"`
	// Duplicated is set by RoutedDocuments if another shard has a document with this id too.
	Duplicated bool `json:"-"`
}

// Count counts the searchable documents.
func (c *Client) Count(ctx context.Context, index string) (int, error) {
	var reply struct {
		shards
		Count int
	}
	if err := c.call(ctx, esapi.CountRequest{Index: only(index), Preference: c.replication.preference(index)}, &reply); err != nil {
		return 0, err
	}
	return reply.Count, reply.requireAll(index)
}

// Documents gives these documents as they are now, in order, without a refresh.
func (c *Client) Documents(ctx context.Context, index string, ids []string) (documents []Document, err error) {
	err = InParts(ctx, ids, func(some []string) error {
		found, err := c.getDocuments(ctx, index, some)
		documents = append(documents, found...)
		return err
	})
	return documents, err
}

func (c *Client) getDocuments(ctx context.Context, index string, ids []string) ([]Document, error) {
	request := esapi.MgetRequest{Index: escape(index), Preference: c.replication.preference(index), Body: jsonBody(Object{"ids": ids})}
	return c.multiGet(ctx, index, request, len(ids))
}

// multiGet fails unless the engine answers for each of the count documents that the request asks for.
func (c *Client) multiGet(ctx context.Context, index string, request esapi.MgetRequest, count int) ([]Document, error) {
	var reply struct{ Docs []Document }
	if err := c.callForDocuments(ctx, request, &reply); err != nil {
		return nil, err
	}
	for _, document := range reply.Docs {
		if document.Error != nil {
			return nil, fmt.Errorf("reading documents of %s: %s", index, document.Error.Type)
		}
	}
	if len(reply.Docs) != count {
		return nil, fmt.Errorf("the search engine answered for %d of %d documents", len(reply.Docs), count)
	}
	return reply.Docs, nil
}

func (c *Client) searchRequest(index string, body Object) esapi.SearchRequest {
	return esapi.SearchRequest{Index: only(index), Preference: c.replication.preference(index), Body: jsonBody(body)}
}

type searchReply struct {
	shards
	ScrollID string `json:"_scroll_id"`
	TimedOut bool   `json:"timed_out"`
	Hits     struct{ Hits []Document }
}

// Sample gives some whole documents.
func (c *Client) Sample(ctx context.Context, index string, size int) ([]Document, error) {
	var reply searchReply
	_, err := withinResultWindow(size, func(size int) error {
		return c.call(ctx, c.searchRequest(index, Object{"size": size, "version": true}), &reply)
	})
	return reply.Hits.Hits, err
}

// A Stretch is some documents that lie next to each other in their shards, without their fields.
type Stretch struct {
	Documents     []Document
	Total, Shards int
	// Next is where the following stretch starts.
	Next int64
}

// Walk gives the documents after a place in the engine's own order, which costs the same in an index of any size.
// The stretches are spread so that the walk comes round after about that many of them.
func (c *Client) Walk(ctx context.Context, index string, after int64, size, stretches int) (Stretch, error) {
	var reply struct {
		shards
		Hits struct {
			Total struct{ Value int }
			Hits  []struct {
				Document
				Sort [1]int64
			}
		}
	}
	size, err := withinResultWindow(size, func(size int) error {
		request := Object{"size": size, "_source": false, "sort": []string{"_doc"}, "search_after": []int64{after}, "track_total_hits": true}
		return c.call(ctx, c.searchRequest(index, request), &reply)
	})
	if err != nil {
		return Stretch{}, err
	}
	stretch := Stretch{Total: reply.Hits.Total.Value, Shards: max(1, reply.Shards.Total)}
	for _, hit := range reply.Hits.Hits {
		stretch.Documents, stretch.Next = append(stretch.Documents, hit.Document), hit.Sort[0]
	}
	if len(stretch.Documents) < size {
		stretch.Next = -1
	}
	// Each shard numbers its own documents. A random gap keeps the laps from meeting the same ones.
	if gap := (stretch.Total/stretches - size) / stretch.Shards; gap > 0 {
		stretch.Next += rand.Int64N(2 * int64(gap))
	}
	return stretch, reply.requireAll(index)
}

// Scan visits every searchable document that matches, as of one moment. source is a value of the option _source.
func (c *Client) Scan(ctx context.Context, index string, query Object, source any, visit func([]Document) error) error {
	var reply searchReply
	size, err := withinResultWindow(scrollSize, func(size int) error {
		first := c.searchRequest(index, Object{"query": query, "_source": source, "version": true, "size": size, "sort": []string{"_doc"}})
		first.Scroll = scrollKeptMinutes * time.Minute
		return c.call(ctx, first, &reply)
	})
	var scrollID string
	defer func() {
		if scrollID != "" {
			ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			_ = c.call(ending, esapi.ClearScrollRequest{Body: jsonBody(Object{"scroll_id": scrollID})}, nil) // else it expires
		}
	}()
	for err == nil {
		scrollID = reply.ScrollID
		if err := reply.requireAll(index); err != nil {
			return err
		} else if reply.TimedOut {
			return fmt.Errorf("the index %s: %w", index, errTimedOut)
		}
		if len(reply.Hits.Hits) > 0 {
			if err := visit(reply.Hits.Hits); err != nil {
				return err
			}
		}
		if len(reply.Hits.Hits) < size {
			return nil
		}
		reply = searchReply{}
		err = c.call(ctx, esapi.ScrollRequest{Body: jsonBody(Object{"scroll": fmt.Sprint(scrollKeptMinutes, "m"), "scroll_id": scrollID})}, &reply)
	}
	return err
}

// Terms gives, in order, up to size of a keyword field's values that come after one.
func (c *Client) Terms(ctx context.Context, index, field, after string, size int) ([]string, error) {
	request := Object{"size": 0, "track_total_hits": false, "aggs": Object{"terms": Object{"composite": Object{
		"size": size, "sources": []Object{{"term": Object{"terms": Object{"field": field}}}}, "after": Object{"term": after},
	}}}}
	var reply struct {
		shards
		Aggregations struct {
			Terms struct {
				Buckets []struct{ Key struct{ Term string } }
			}
		}
	}
	if err := c.call(ctx, c.searchRequest(index, request), &reply); err != nil {
		return nil, err
	}
	var terms []string
	for _, bucket := range reply.Aggregations.Terms.Buckets {
		terms = append(terms, bucket.Key.Term)
	}
	return terms, reply.requireAll(index)
}
