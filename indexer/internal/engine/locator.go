package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

const (
	// maxLookups bounds one request of a Locator, which has a lookup for each id and shard.
	maxLookups = 10_000
	// triesPerShard bounds the search for routing values. The chance that this many miss a shard is below 1 in 10^17.
	triesPerShard = 40
)

// PartitionSetting makes the shard of a routed document depend on its id too. A Locator cannot reach every shard then.
const PartitionSetting = "index.routing_partition_size"

// IsPartitioned reports whether one routing value leads to several shards.
func (i *Index) IsPartitioned() bool {
	size, _ := strconv.Atoi(fmt.Sprint(i.Settings[PartitionSetting])) // it is 0 if the setting is absent
	return size > 1
}

// A Locator finds documents whose routing values are not known, by asking every shard of their index. An id is unique
// only within a shard, so it may find several copies.
type Locator struct {
	// Routes has a routing value for each shard, by the shard's number.
	Routes []string

	client          *Client
	index, identity string
}

// A Copy is a document on one shard.
type Copy struct {
	Document
	Shard int
}

// Locator gives the one for an index. It is kept for as long as the caller gives the same Index.Identity.
func (c *Client) Locator(ctx context.Context, index, identity string) (*Locator, error) {
	kept, _ := c.locators.Load(index)
	if l, ok := kept.(*Locator); ok && l.identity == identity {
		return l, nil
	}
	found, err := c.Require(ctx, index)
	if err != nil {
		return nil, err
	}
	if found.IsPartitioned() {
		return nil, fmt.Errorf("the index %s has the setting %s, which routing does not support. "+
			"To fix it: take the setting out of the index template, and reindex", index, PartitionSetting)
	}
	l := &Locator{client: c, index: index, identity: found.Identity()}
	if l.Routes, err = c.findRoutes(ctx, index, found.Shards()); err != nil {
		return nil, err
	}
	c.locators.Store(index, l)
	return l, nil
}

// findRoutes asks the engine where the values 0, 1, 2 and so on lead. Computing that here would take the engine's hash
// function, which depends on its version and on how often the index has been split.
func (c *Client) findRoutes(ctx context.Context, index string, count int) ([]string, error) {
	if count == 1 {
		return []string{"0"}, nil
	}
	routes := make([]string, count)
	for try := range triesPerShard * count {
		var reply struct{ Shards [][]struct{ Shard int } }
		route := strconv.Itoa(try)
		request := esapi.SearchShardsRequest{Index: only(index), Routing: route, FilterPath: []string{"shards.shard"}}
		if err := c.call(ctx, request, &reply); err != nil {
			return nil, err
		}
		if len(reply.Shards) != 1 || len(reply.Shards[0]) == 0 || uint(reply.Shards[0][0].Shard) >= uint(count) {
			return nil, fmt.Errorf("the search engine did not name one shard of %s for a routing value", index)
		}
		routes[reply.Shards[0][0].Shard] = route
		if !slices.Contains(routes, "") {
			return routes, nil
		}
	}
	return nil, fmt.Errorf("no routing value leads to shard %d of %s", slices.Index(routes, ""), index)
}

// Locate gives the copies of each id as they are now, without a refresh and without their fields.
func (l *Locator) Locate(ctx context.Context, ids []string) ([][]Copy, error) {
	return l.read(ctx, ids, esapi.MgetRequest{
		StoredFields: []string{"_routing"}, // with _source=false, Elasticsearch leaves the routing value out too
		FilterPath:   []string{"docs.found", "docs._version", "docs._routing", "docs.error.type"},
	})
}

// RoutedDocuments is Documents for an index with routing values. Of several copies, it gives the newest.
func (c *Client) RoutedDocuments(ctx context.Context, index, identity string, ids []string) ([]Document, error) {
	l, err := c.Locator(ctx, index, identity)
	if err != nil {
		return nil, err
	}
	all, err := l.read(ctx, ids, esapi.MgetRequest{})
	if err != nil {
		return nil, err
	}
	documents := make([]Document, len(ids))
	for i, copies := range all {
		if newest := Newest(copies, ""); newest != nil {
			documents[i] = newest.Document
		}
		documents[i].ID, documents[i].Duplicated = ids[i], len(copies) > 1
	}
	return documents, nil
}

// Newest gives the copy with the highest version, or nil. Among equals, it prefers the one with this routing value.
func Newest(copies []Copy, routing string) (newest *Copy) {
	for i := range copies {
		each := &copies[i]
		if newest == nil || each.Version > newest.Version || each.Version == newest.Version && each.Routing == routing {
			newest = each
		}
	}
	return newest
}

func (l *Locator) read(ctx context.Context, ids []string, request esapi.MgetRequest) (all [][]Copy, err error) {
	request.Index, request.Preference = escape(l.index), l.client.replication.preference(l.index)
	for chunk := range slices.Chunk(ids, max(1, maxLookups/len(l.Routes))) {
		err := InParts(ctx, chunk, func(some []string) error {
			found, err := l.readOnce(ctx, some, request)
			all = append(all, found...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (l *Locator) readOnce(ctx context.Context, ids []string, request esapi.MgetRequest) ([][]Copy, error) {
	type lookup struct {
		ID      string `json:"_id"`
		Routing string `json:"routing"`
	}
	lookups := make([]lookup, 0, len(ids)*len(l.Routes))
	for _, id := range ids {
		for _, route := range l.Routes {
			lookups = append(lookups, lookup{id, route})
		}
	}
	request.Body = jsonBody(Object{"docs": lookups})
	documents, err := l.client.multiGet(ctx, l.index, request, len(lookups))
	if err != nil {
		return nil, err
	}
	all := make([][]Copy, len(ids))
	for i, each := range documents {
		if at := i / len(l.Routes); each.Found {
			all[at] = append(all[at], Copy{each, i % len(l.Routes)})
		}
	}
	return all, nil
}
