package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// AnsweredAt is when a request last succeeded, or zero.
func (c *Client) AnsweredAt() time.Time {
	if at := c.answeredAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// Ping returns nil if the engine serves requests. It asks about an index, since a user may have no privilege on the
// cluster. The index need not exist. Without one, a refusal for lack of privileges is a good enough answer.
func (c *Client) Ping(ctx context.Context, index string) error {
	name := index
	if name == "" {
		name = "tailrace-ping"
	}
	request := esapi.IndicesGetRequest{Index: only(name), IgnoreUnavailable: new(true), FilterPath: []string{"*.aliases"}}
	err := c.call(ctx, request, new(Object))
	refusal, refused := errors.AsType[*Error](err)
	if refused && refusal.Status == http.StatusForbidden && (index == "" || refusal.Type == "cluster_block_exception") {
		return nil
	}
	return err
}

// Unusable says, with the fix, why each of these indexes that is closed or blocked cannot be written or searched.
func (c *Client) Unusable(ctx context.Context, names []string) (map[string]string, error) {
	reasons := map[string]string{}
	for _, list := range escapedLists(names) {
		request := esapi.IndicesGetRequest{
			Index: list, IgnoreUnavailable: new(true), ExpandWildcards: "all",
			FilterPath: []string{"*.settings.index.blocks", "*.settings.index.verified_before_close"},
		}
		var reply map[string]struct {
			Settings struct {
				Index struct {
					Blocks map[string]any
					Closed string `json:"verified_before_close"`
				}
			}
		}
		if err := c.call(ctx, request, &reply); err != nil {
			return nil, err
		}
		for name, found := range reply {
			blocks := []string{"write", "read_only", "read_only_allow_delete", "read"}
			at := slices.IndexFunc(blocks, func(block string) bool { return found.Settings.Index.Blocks[block] == "true" })
			if found.Settings.Index.Closed == "true" {
				reasons[name] = name + " is closed in the search engine. To fix it: " + strings.Replace(closedFix, "INDEX", name, 1)
			} else if at >= 0 {
				reasons[name] = "the search engine has set index.blocks." + blocks[at] + " on " + name + ". To fix it: " + blockedFix
			}
		}
	}
	return reasons, nil
}

// Red says, with the fix, what is wrong with each index that lacks a primary shard. It takes a privilege that is optional.
func (c *Client) Red(ctx context.Context) (map[string]string, error) {
	var reply struct {
		Status  string
		Indices map[string]struct{ Status string }
	}
	err := c.call(ctx, esapi.ClusterHealthRequest{FilterPath: []string{"status"}}, &reply)
	if err == nil && reply.Status == "red" {
		err = c.call(ctx, esapi.ClusterHealthRequest{Level: "indices", FilterPath: []string{"indices.*.status"}}, &reply)
	}
	reasons := map[string]string{}
	for name, index := range reply.Indices {
		if index.Status == "red" {
			reasons[name] = name + " is red in the search engine, because a primary shard is not assigned. To fix it: " + shardsFix
		}
	}
	return reasons, err
}
