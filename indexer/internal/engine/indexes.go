package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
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

// Get gives the indexes behind a name, which may be an alias. A name that is free gives none.
func (c *Client) Get(ctx context.Context, name string) (indexes map[string]*Index, err error) {
	err = c.call(ctx, http.MethodGet, pathOf(name, "?flat_settings=true"), nil, &indexes)
	if IsMissing(err) {
		return nil, nil
	}
	c.noteReplication(indexes)
	return indexes, err
}

// IsMissing reports whether the engine itself, and not something before it, says that an index does not exist.
func IsMissing(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Type == "index_not_found_exception"
}

// Survey is Get for many indexes, without the fields of their mappings.
func (c *Client) Survey(ctx context.Context, names []string) (map[string]*Index, error) {
	const options = "?ignore_unavailable=true&expand_wildcards=all&flat_settings=true&filter_path=*.aliases,*.settings,*.mappings._meta,*.mappings._source"
	all := map[string]*Index{}
	for _, list := range pathLists(names) {
		if err := c.call(ctx, http.MethodGet, "/"+list+options, nil, &all); err != nil {
			return nil, err
		}
	}
	c.noteReplication(all)
	return all, nil
}

// pathLists joins the names with commas, into as many lists as the length of a path calls for.
func pathLists(names []string) (lists []string) {
	const maxPathBytes = 3000 // the engines take a first line of 4 KiB
	for len(names) > 0 {
		list := url.PathEscape(names[0])
		for names = names[1:]; len(names) > 0 && len(list) < maxPathBytes; names = names[1:] {
			list += "," + url.PathEscape(names[0])
		}
		lists = append(lists, list)
	}
	return lists
}

// Create makes an index. One that exists already is no error.
func (c *Client) Create(ctx context.Context, name string, definition Object) error {
	return unlessExists(c.call(ctx, http.MethodPut, pathOf(name, ""), definition, nil))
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
	err = unlessExists(c.call(ctx, http.MethodPost, pathOf(name, "/_clone"+pathOf(to, "")), Object{"settings": Object{block: nil}}, nil))
	if err == nil {
		_, err = c.Count(ctx, to) // fails until its shards have started
	}
	return errors.Join(err, c.PutSettings(context.WithoutCancel(ctx), name, Object{block: nil}))
}

// Delete removes an index. One that is gone already is no error.
func (c *Client) Delete(ctx context.Context, name string) error {
	if err := c.call(ctx, http.MethodDelete, pathOf(name, ""), nil, nil); !IsMissing(err) {
		return err
	}
	return nil
}

// PutMapping adds to a mapping. It replaces _meta whole, if that is given.
func (c *Client) PutMapping(ctx context.Context, name string, mapping Object) error {
	return c.call(ctx, http.MethodPut, pathOf(name, "/_mapping"), mapping, nil)
}

// PutSettings changes settings. A nil value restores the default.
func (c *Client) PutSettings(ctx context.Context, name string, settings Object) error {
	return c.call(ctx, http.MethodPut, pathOf(name, "/_settings"), settings, nil)
}

// ChangeAliases applies actions at once.
func (c *Client) ChangeAliases(ctx context.Context, actions ...Object) error {
	var reply struct{ Errors bool }
	if err := c.call(ctx, http.MethodPost, "/_aliases", Object{"actions": actions}, &reply); err != nil || !reply.Errors {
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
	if err := c.call(ctx, http.MethodPost, pathOf(name, "/_refresh"), nil, &reply); err != nil {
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
	err := c.call(ctx, http.MethodGet, pathOf(name, "/_stats/refresh?filter_path=_all.primaries"), nil, &reply)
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
	err = c.call(ctx, http.MethodGet, "/_cluster/health"+pathOf(name, ""), nil, &health)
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
	_ = c.call(ctx, http.MethodGet, "/_nodes/_local?filter_path=nodes.*.version", nil, &reply) // it takes a privilege that is optional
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
