package fakesearch

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An index is a physical one. Its aliases, mapping and settings are replaced and never changed, so copies can share them.
type index struct {
	name     string
	aliases  map[string]value
	mapping  *mapping
	settings settings
	shard    shard
	// recovery is how the shard was last opened, and recoveredAt is when, in milliseconds since 1970.
	recovery    string
	recoveredAt int64
}

func (x *index) answersTo(name string) bool { return x.name == name || x.aliases[name] != nil }

func (x *index) matches(pattern string) bool {
	for _, name := range append(slices.Collect(maps.Keys(x.aliases)), x.name) {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}

func copyIndexes(indexes []*index) []*index {
	copies := make([]*index, len(indexes))
	for i, x := range indexes {
		copies[i] = new(*x)
		copies[i].shard = x.shard.copyFiles()
	}
	return copies
}

// A cluster is the set of indexes, and the names that lead to them.
type cluster struct {
	indexes []*index // in order of their names
	created int      // numbers the uuids
	// lastRecovery is the latest recoveredAt of any index.
	lastRecovery int64
	// replies are those of the cached endpoints since the last change.
	replies map[address][]byte
}

// changed must be called after any change to an index other than to its documents.
func (c *cluster) changed() { clear(c.replies) }

// named gives the index of exactly that name, or nil.
func (c *cluster) named(name string) *index {
	for _, x := range c.indexes {
		if x.name == name {
			return x
		}
	}
	return nil
}

// behind gives the index of that name, or those with that alias.
func (c *cluster) behind(name string) (indexes []*index) {
	for _, x := range c.indexes {
		if x.answersTo(name) {
			indexes = append(indexes, x)
		}
	}
	return indexes
}

func (c *cluster) isAlias(name string) bool {
	return slices.ContainsFunc(c.indexes, func(x *index) bool { return x.aliases[name] != nil })
}

// resolve gives the indexes behind a list of names and patterns.
func (c *cluster) resolve(list string, ignoreMissing bool) (indexes []*index, failed *failure) {
	for name := range strings.SplitSeq(list, ",") {
		isPattern := strings.Contains(name, "*")
		found := false
		for _, x := range c.indexes {
			matches := x.answersTo(name) || isPattern && x.matches(name)
			if matches && !slices.Contains(indexes, x) {
				indexes = append(indexes, x)
			}
			found = found || matches
		}
		if !found && !isPattern && !ignoreMissing {
			return nil, noSuchIndex(name)
		}
	}
	return indexes, nil
}

// writeIndex gives the index that takes the writes to a name.
func (c *cluster) writeIndex(name string) (*index, *failure) {
	indexes := c.behind(name)
	if len(indexes) == 0 {
		return nil, noSuchIndex(name)
	}
	for _, x := range indexes {
		chosen := string(x.aliases[name].get("is_write_index"))
		if chosen == "true" || chosen == "" && len(indexes) == 1 {
			return x, nil
		}
	}
	return nil, illegalArgument("no write index is defined for alias [%s]. The write index may be explicitly disabled using "+
		"is_write_index=false or the alias points to multiple indices without one being designated as a write index", name)
}

// add creates x, which has its name, aliases, mapping and chosen settings.
func (c *cluster) add(x *index, now time.Time) *failure {
	switch {
	case x.name != strings.ToLower(x.name) || strings.ContainsAny(x.name, ` "*\<|,>/?#:`) || strings.IndexAny(x.name, "_-+") == 0:
		return badRequest("invalid_index_name_exception", "Invalid index name [%s]", x.name)
	case c.named(x.name) != nil:
		return badRequest("resource_already_exists_exception", "index [%s] already exists", x.name)
	case c.isAlias(x.name):
		return badRequest("invalid_index_name_exception", "Invalid index name [%s], already exists as alias", x.name)
	}
	at, _ := slices.BinarySearchFunc(c.indexes, x.name, func(other *index, name string) int { return strings.Compare(other.name, name) })
	indexes := slices.Insert(slices.Clone(c.indexes), at, x)
	if failed := checkAliases(indexes); failed != nil {
		return failed
	}
	c.indexes = indexes
	c.created++
	x.settings = union(union(defaultSettings, x.settings), settings{
		"index.uuid":          appendString(nil, "uuid-"+strconv.Itoa(c.created)),
		"index.provided_name": appendString(nil, x.name),
		"index.creation_date": appendString(nil, strconv.FormatInt(now.UnixMilli(), 10)),
	})
	c.openShard(x, "EMPTY_STORE", now)
	c.changed()
	return nil
}

func (c *cluster) remove(x *index) {
	c.indexes = slices.DeleteFunc(c.indexes, func(other *index) bool { return other == x })
	c.changed()
}

// reopen opens every shard from its files.
func (c *cluster) reopen(now time.Time) {
	for _, x := range c.indexes {
		c.openShard(x, "EXISTING_STORE", now)
	}
	c.changed()
}

func (c *cluster) openShard(x *index, recovery string, now time.Time) {
	// A real restart takes time, but a fake clock may stand still. Two recoveries with one time would look like one.
	c.lastRecovery = max(c.lastRecovery+1, now.UnixMilli())
	x.recovery, x.recoveredAt = recovery, c.lastRecovery
	x.shard.open(now, x.settings.refreshInterval())
}

// blocked gives the failure of a request that one of these blocks forbids, or nil.
func (x *index) blocked(blocks ...block) *failure {
	for _, each := range blocks {
		if string(x.settings[each.setting]) == `"true"` {
			return &failure{each.status, "cluster_block_exception", "index [" + x.name + "] blocked by: [" + each.description + "];"}
		}
	}
	return nil
}

// A block is a setting that forbids some requests.
type block struct {
	setting     string
	status      int
	description string
}

var (
	writeBlock = block{"index.blocks.write", http.StatusForbidden, "FORBIDDEN/8/index write (api)"}
	floodBlock = block{
		"index.blocks.read_only_allow_delete", http.StatusTooManyRequests,
		"TOO_MANY_REQUESTS/12/disk usage exceeded flood-stage watermark, index has read-only-allow-delete block",
	}
)
