package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// An Index is what the engine says of one.
type Index struct {
	Aliases  map[string]json.RawMessage
	Mappings Object
	Settings Object // flat: "index.uuid"
}

// Setting gives one setting as text, or "".
func (i *Index) Setting(name string) string {
	text, _ := i.Settings[name].(string)
	return text
}

// Identity changes when the index is made anew or restored from a snapshot.
func (i *Index) Identity() string { return i.Setting("index.uuid") + i.Setting("index.history.uuid") }

// HasAlias reports whether the index has an alias of that name.
func (i *Index) HasAlias(alias string) bool {
	_, has := i.Aliases[alias]
	return has
}

// Get gives the indexes behind a name, which may be an alias. A name that is free gives none.
func (c *Client) Get(ctx context.Context, name string) (indexes map[string]*Index, err error) {
	err = c.call(ctx, esapi.IndicesGetRequest{Index: only(name), FlatSettings: new(true)}, &indexes)
	if IsMissing(err) {
		return nil, nil
	}
	c.replication.observe(indexes)
	return indexes, err
}

// Holders is Get with only the aliases of each index.
func (c *Client) Holders(ctx context.Context, name string) (indexes map[string]*Index, err error) {
	// The filter applies to a refusal too, which would lose its type.
	err = c.call(ctx, esapi.IndicesGetRequest{Index: only(name), FilterPath: []string{"*.aliases", "error"}}, &indexes)
	if IsMissing(err) {
		return nil, nil
	}
	return indexes, err
}

// Require gives the index of exactly that name, and fails if there is none.
func (c *Client) Require(ctx context.Context, name string) (*Index, error) {
	indexes, err := c.Get(ctx, name)
	if err == nil && indexes[name] == nil {
		err = fmt.Errorf("the index %s does not exist", name)
	}
	return indexes[name], err
}

// IsMissing reports whether the engine itself, and not something before it, says that an index does not exist.
func IsMissing(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Type == "index_not_found_exception"
}

// LacksSource reports whether a search has failed because it asked for fields of an index that has _source disabled.
func LacksSource(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && strings.Contains(refusal.Explain(), "_source is disabled")
}

// GetMany is Get for many indexes, without the fields of their mappings.
func (c *Client) GetMany(ctx context.Context, names []string) (map[string]*Index, error) {
	all := map[string]*Index{}
	for _, list := range escapedLists(names) {
		request := esapi.IndicesGetRequest{
			Index: list, IgnoreUnavailable: new(true), ExpandWildcards: "all", FlatSettings: new(true),
			FilterPath: []string{"*.aliases", "*.settings", "*.mappings._meta", "*.mappings._source"},
		}
		if err := c.call(ctx, request, &all); err != nil {
			return nil, err
		}
	}
	c.replication.observe(all)
	return all, nil
}

// Create makes an index. One that exists already is no error.
func (c *Client) Create(ctx context.Context, name string, definition Object) error {
	return unlessExists(c.call(ctx, esapi.IndicesCreateRequest{Index: escape(name), Body: jsonBody(definition)}, nil))
}

func unlessExists(err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Type == "resource_already_exists_exception" {
		return nil
	}
	return err
}

// Clone makes an index with the same documents. The original takes no writes meanwhile.
func (c *Client) Clone(ctx context.Context, name, to string) (err error) {
	const block = "index.blocks.write"
	if err := c.PutSettings(ctx, name, Object{block: true}); err != nil {
		return err
	}
	request := esapi.IndicesCloneRequest{Index: escape(name), Target: escape(to), Body: jsonBody(Object{"settings": Object{block: nil}})}
	err = unlessExists(c.call(ctx, request, nil))
	if err == nil {
		_, err = c.Count(ctx, to) // fails until its shards have started
	}
	return errors.Join(err, c.PutSettings(context.WithoutCancel(ctx), name, Object{block: nil}))
}

// Delete removes an index. One that is gone already is no error.
func (c *Client) Delete(ctx context.Context, name string) error {
	if err := c.call(ctx, esapi.IndicesDeleteRequest{Index: only(name)}, nil); !IsMissing(err) {
		return err
	}
	return nil
}

// PutMapping adds to a mapping. It replaces _meta whole, if that is given.
func (c *Client) PutMapping(ctx context.Context, name string, mapping Object) error {
	return c.call(ctx, esapi.IndicesPutMappingRequest{Index: only(name), Body: jsonBody(mapping)}, nil)
}

// PutSettings changes settings. A nil value restores the default.
func (c *Client) PutSettings(ctx context.Context, name string, settings Object) error {
	return c.call(ctx, esapi.IndicesPutSettingsRequest{Index: only(name), Body: jsonBody(settings)}, nil)
}

// ChangeAliases applies actions at once.
func (c *Client) ChangeAliases(ctx context.Context, actions ...Object) error {
	var reply struct{ Errors bool }
	request := esapi.IndicesUpdateAliasesRequest{Body: jsonBody(Object{"actions": actions})}
	if err := c.call(ctx, request, &reply); err != nil || !reply.Errors {
		return err
	}
	return errors.New("the search engine moved only some of the aliases")
}

type shards struct {
	Shards struct{ Total, Successful, Failed int } `json:"_shards"`
}

func (s shards) requireAll(index string) error {
	if s.Shards.Failed > 0 || s.Shards.Successful < s.Shards.Total {
		return fmt.Errorf("only %d of the %d shards of %s answered", s.Shards.Successful, s.Shards.Total, index)
	}
	return nil
}

// Refresh makes every acknowledged write searchable.
func (c *Client) Refresh(ctx context.Context, name string) error {
	var reply shards
	if err := c.call(ctx, esapi.IndicesRefreshRequest{Index: only(name)}, &reply); err != nil {
		return err
	}
	if reply.Shards.Failed == 0 && reply.Shards.Successful > 0 { // the total counts replicas that have no node
		return nil
	}
	return reply.requireAll(name)
}

// Refreshes counts the refreshes that an index has had.
func (c *Client) Refreshes(ctx context.Context, name string) (int64, error) {
	var reply struct {
		All struct {
			Primaries struct {
				Refresh struct {
					ExternalTotal int64 `json:"external_total"`
				}
			}
		} `json:"_all"`
	}
	request := esapi.IndicesStatsRequest{Index: only(name), Metric: []string{"refresh"}, FilterPath: []string{"_all.primaries"}}
	err := c.call(ctx, request, &reply)
	return reply.All.Primaries.Refresh.ExternalTotal, err
}

// Health is how far the copies of an index's shards have come.
type Health struct {
	Nodes        int `json:"number_of_data_nodes"`
	Initializing int `json:"initializing_shards"`
	Unassigned   int `json:"unassigned_shards"`
}

// Health gives an index's, or the zero value if the engine will not say: that takes a privilege which is optional.
func (c *Client) Health(ctx context.Context, name string) (health Health, err error) {
	err = c.call(ctx, esapi.ClusterHealthRequest{Index: only(name)}, &health)
	if IsWithheld(err) {
		return Health{}, nil
	}
	return health, err
}

// Version gives the version of the node that answers, or "" if it does not say.
func (c *Client) Version(ctx context.Context) string {
	var reply struct {
		Nodes map[string]struct{ Version string }
	}
	request := esapi.NodesInfoRequest{NodeID: []string{"_local"}, FilterPath: []string{"nodes.*.version"}}
	_ = c.call(ctx, request, &reply) // it takes a privilege that is optional
	for _, node := range reply.Nodes {
		return node.Version
	}
	return ""
}

var unknownType = regexp.MustCompile(`(?i)no handler for type \[(\w+)\]|mapper type \[(\w+)\] declared on field .* does not exist`)

// UnknownType gives the field type whose absence made the engine refuse a mapping, or "".
func UnknownType(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		if match := unknownType.FindStringSubmatch(refusal.Explain()); match != nil {
			return strings.Join(match[1:], "")
		}
	}
	return ""
}
