package engine

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// A Recovery is how one copy of a shard came to be on its node.
type Recovery struct {
	Shard   int    `json:"id"`
	Type    string `json:"type"`
	Stage   string `json:"stage"`
	Started int64  `json:"start_time_in_millis"`
}

// Recoveries gives those of each index. It gives nil if the engine will not say, as some hosted ones do not.
func (c *Client) Recoveries(ctx context.Context, names []string) (map[string][]Recovery, error) {
	all := map[string][]Recovery{}
	for _, list := range escapedLists(names) {
		request := esapi.IndicesRecoveryRequest{
			Index: list, IgnoreUnavailable: new(true),
			FilterPath: []string{"*.shards.id", "*.shards.type", "*.shards.stage", "*.shards.start_time_in_millis"},
		}
		var reply map[string]struct{ Shards []Recovery }
		err := c.call(ctx, request, &reply)
		if IsWithheld(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for name, index := range reply {
			all[name] = index.Shards
		}
	}
	return all, nil
}

// IsWithheld reports whether the engine has refused a request that takes an optional privilege or feature.
func IsWithheld(err error) bool {
	status := StatusOf(err)
	return status/100 == 4 && status != http.StatusTooManyRequests
}

// Starts names each time that a shard of the index was opened from files, as after a restart of its node. A copy that was
// filled from a running one is left out, since it has every acknowledged write. complete is false while a shard has
// no running copy.
func (i *Index) Starts(recoveries []Recovery) (starts []string, complete bool) {
	starts = []string{}
	running := map[int]bool{}
	for _, recovery := range recoveries {
		if recovery.Stage != "DONE" {
			continue
		}
		running[recovery.Shard] = true
		if recovery.Type != "PEER" {
			starts = append(starts, fmt.Sprint(recovery.Shard, "@", recovery.Started))
		}
	}
	slices.Sort(starts)
	return starts, len(running) >= i.Shards()
}

// Shards counts the primary shards.
func (i *Index) Shards() int {
	count, _ := strconv.Atoi(fmt.Sprint(i.Settings["index.number_of_shards"])) // a rule's settings have it as a number
	return max(count, 1)
}

// replication remembers the indexes whose replicas copy segments from their primaries, as OpenSearch's can.
type replication struct{ copiesSegments sync.Map }

func (r *replication) observe(indexes map[string]*Index) {
	for name, index := range indexes {
		if index.Setting("index.replication.type") == "SEGMENT" {
			r.copiesSegments.Store(name, true)
		}
	}
}

// preference chooses the shards for a request that has to see all that a refresh has made searchable. Under segment
// replication a refresh reaches only the primaries, so a replica could hide a document from a cascade for good.
func (r *replication) preference(index string) string {
	if _, copies := r.copiesSegments.Load(index); copies {
		return "_primary"
	}
	return ""
}
