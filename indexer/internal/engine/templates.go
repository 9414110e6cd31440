package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"tailrace/internal/schema"
)

// The templates are read rather than simulated. The simulation leaves out legacy templates, and takes a privilege that
// also lets a user change every template.

// An IndexTemplate is a composable template.
type IndexTemplate struct {
	Name       string
	Definition struct {
		Patterns   []string `json:"index_patterns"`
		Priority   int64
		DataStream Object   `json:"data_stream"`
		Components []string `json:"composed_of"`
		Template   Index
	} `json:"index_template"`
}

// MakesDataStreams reports whether the engine refuses an index under this template, which may be nil.
func (t *IndexTemplate) MakesDataStreams() bool { return t != nil && t.Definition.DataStream != nil }

// IndexTemplates are all of an engine's composable templates.
type IndexTemplates []IndexTemplate

// For gives the one that applies to a new index of that name, or nil.
func (all IndexTemplates) For(name string) (winner *IndexTemplate) {
	for i, each := range all {
		if MatchesAny(each.Definition.Patterns, name) && (winner == nil || each.Definition.Priority > winner.Definition.Priority) {
			winner = &all[i]
		}
	}
	return winner
}

// MatchesAny reports whether a name fits one of the patterns, in which * stands for any text.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return schema.MatchesPattern(pattern, name) })
}

// IndexTemplates lists the composable templates. It takes a privilege that is optional, so test its error with IsWithheld.
func (c *Client) IndexTemplates(ctx context.Context) (IndexTemplates, error) {
	var reply struct {
		All IndexTemplates `json:"index_templates"`
	}
	err := c.call(ctx, esapi.IndicesGetIndexTemplateRequest{}, &reply)
	return reply.All, err
}

// Templates are those that apply to one new index.
type Templates struct {
	// Names has the composable template, or else each legacy one.
	Names []string
	// Parts are what they and their components give the index. A later part wins over an earlier one.
	Parts  []Index
	Legacy bool
	// Withheld is set if the user may not read them.
	Withheld bool
}

// TemplatesFor gives the templates that would apply to a new index of that name. One that makes data streams gives nothing.
func (c *Client) TemplatesFor(ctx context.Context, name string) (found Templates, err error) {
	all, err := c.IndexTemplates(ctx)
	switch winner := all.For(name); {
	case err != nil, winner.MakesDataStreams():
	case winner != nil:
		found, err = c.withComponents(ctx, winner)
	default:
		found, err = c.legacyTemplatesFor(ctx, name)
	}
	if IsWithheld(err) {
		return Templates{Withheld: true}, nil
	}
	return found, err
}

func (c *Client) withComponents(ctx context.Context, template *IndexTemplate) (Templates, error) {
	found := Templates{Names: []string{template.Name}}
	for _, name := range template.Definition.Components {
		var reply struct {
			All []struct {
				Definition struct{ Template Index } `json:"component_template"`
			} `json:"component_templates"`
		}
		err := c.call(ctx, esapi.ClusterGetComponentTemplateRequest{Name: only(name)}, &reply)
		if err != nil && StatusOf(err) != http.StatusNotFound { // a template may name a component that does not exist yet
			return found, err
		}
		for _, each := range reply.All {
			found.Parts = append(found.Parts, each.Definition.Template)
		}
	}
	found.Parts = append(found.Parts, template.Definition.Template)
	return found, nil
}

func (c *Client) legacyTemplatesFor(ctx context.Context, name string) (Templates, error) {
	var reply map[string]struct {
		Index
		Order    int64
		Patterns []string `json:"index_patterns"`
	}
	err := c.call(ctx, esapi.IndicesGetTemplateRequest{}, &reply)
	if IsWithheld(err) && StatusOf(err) != http.StatusForbidden { // the engine has no legacy templates
		return Templates{}, nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(reply)), func(other string) bool { return !MatchesAny(reply[other].Patterns, name) })
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(reply[a].Order, reply[b].Order) })
	found := Templates{Names: names, Legacy: true}
	for _, each := range names {
		found.Parts = append(found.Parts, reply[each].Index)
	}
	return found, err
}

var dataStreamsOnly = regexp.MustCompile(`matches with template \[(.*)\] that creates data streams only`)

// DataStreamTemplate names the template because of which the engine has refused the name of a new index, or gives "".
func DataStreamTemplate(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		if match := dataStreamsOnly.FindStringSubmatch(refusal.Explain()); match != nil {
			return match[1]
		}
	}
	return ""
}
