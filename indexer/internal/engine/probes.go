package engine

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// MissingPrivileges asks which of these the user lacks on any of the names. Only Elasticsearch with security on can tell.
func (c *Client) MissingPrivileges(ctx context.Context, names, privileges []string) (missing []string, known bool) {
	var reply struct{ Index map[string]map[string]bool }
	request := Object{"index": []Object{{"names": names, "privileges": privileges}}}
	if c.call(ctx, esapi.SecurityHasPrivilegesRequest{Body: jsonBody(request)}, &reply) != nil || len(reply.Index) == 0 {
		return nil, false
	}
	for _, privilege := range privileges {
		if slices.ContainsFunc(names, func(name string) bool { return !reply.Index[name][privilege] }) {
			missing = append(missing, privilege)
		}
	}
	return missing, true
}

// TryDefinition has the engine check settings and mappings without keeping them. It takes a privilege that is optional.
func (c *Client) TryDefinition(ctx context.Context, definition Object) error {
	// The priority keeps it from colliding with a template for every name.
	const priority = 7_654_321
	request := Object{"index_patterns": []string{"tailrace-check-" + strings.ToLower(rand.Text())}, "priority": priority, "template": definition}
	return c.call(ctx, esapi.IndicesSimulateTemplateRequest{Body: jsonBody(request)}, nil)
}
