package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/internal/config"
	"tailrace/internal/finding"
)

// builtInDataStreams are the patterns of Elasticsearch's own templates that a table's name is likely to meet.
var builtInDataStreams = []string{"logs-*-*", "metrics-*-*", "synthetics-*-*", "traces-apm*", "profiling-*"}

// readTemplates finds the name that the next index would get, and the templates for it.
func (c *indexCheck) readTemplates(ctx context.Context, exists bool) error {
	candidates := catalog.NewIndexNames(c.rule.Name)
	name, err := ChooseName(ctx, c.client, c.rule.Name, candidates, "")
	switch {
	case errors.Is(err, errNoName) && exists:
		c.findings.AddMessage(finding.Warning, "a reindex would wait: "+err.Error(), "")
	case errors.Is(err, errNoName):
		c.findings.AddMessage(finding.Problem, err.Error(), "")
	case err != nil:
		return err
	case name != candidates[0]:
		c.findings.Pass("a template keeps the usual names for data streams, so a new index gets a name such as %s", name)
	}
	if c.templates, err = c.client.TemplatesFor(ctx, cmp.Or(name, candidates[0])); err != nil {
		return err
	}
	c.templated = mapping.Compose(c.templates)
	if c.templates.Withheld {
		c.noteWithheldTemplates(ctx, candidates)
	} else if len(c.templates.Names) > 0 {
		c.findings.Pass("a new index follows the index template %s", strings.Join(c.templates.Names, ", "))
	}
	return nil
}

func (c *indexCheck) noteWithheldTemplates(ctx context.Context, candidates []string) {
	c.findings.Pass("the user may not read index templates, so the generated mapping wins over theirs; the cluster privilege manage_index_templates would change that")
	free := slices.DeleteFunc(slices.Clone(candidates), func(name string) bool { return engine.MatchesAny(builtInDataStreams, name) })
	if len(free) == len(candidates) {
		return
	}
	if _, err := ChooseName(ctx, c.client, c.rule.Name, free, "built-in"); errors.Is(err, errNoName) {
		c.findings.Add(finding.Warning, "add "+catalog.NamePattern(c.rule.Name, free[0])+" to the names in the user's role",
			"Elasticsearch's built-in templates keep its usual names for data streams, and the user has no privileges on another")
	}
}

// definition gives the mapping and settings that the engine would have to take for a new index.
func (c *indexCheck) definition() (mappings, settings engine.Object, err error) {
	own, err := c.bound.PropertiesUnder(c.templated.Mappings)
	if err != nil {
		return nil, nil, err
	}
	properties := own
	if c.templates.Legacy {
		properties = engine.Object{}
		mapping.MergeProperties(properties, mapping.PropertiesOf(c.templated.Mappings), true)
		mapping.MergeProperties(properties, own, true)
	}
	mappings, settings = maps.Clone(c.templated.Mappings), maps.Clone(c.templated.Settings)
	mappings["properties"] = properties
	if routing := c.bound.RoutingMapping(); routing != nil {
		mappings[config.RoutingMapping] = routing
	}
	if limit := mapping.RaisedFieldLimit(properties, settings); limit > 0 {
		settings[mapping.FieldLimitSetting] = limit
	}
	if mapping.NeedsKNN(properties) && settings[mapping.KNNSetting] == nil {
		settings[mapping.KNNSetting] = true
	}
	mapping.FlattenSettings(settings, "", c.bound.Settings())
	return mappings, settings, nil
}

// checkDefinition has the engine judge what the columns, the templates and the rule make together, if the user may ask
// that. It fails only if the engine is down or overloaded.
func (c *indexCheck) checkDefinition(ctx context.Context) error {
	if c.bound == nil {
		return nil
	}
	mappings, settings, err := c.definition()
	if err != nil {
		return err
	}
	for {
		err := c.client.TryDefinition(ctx, engine.Object{"settings": settings, "mappings": mappings})
		refusal, refused := errors.AsType[*engine.Error](err)
		switch {
		case len(mapping.Substitute(mapping.PropertiesOf(mappings), engine.UnknownType(err))) > 0:
			continue
		case err == nil:
			c.findings.Pass("the engine accepts its mapping and settings")
		case refused && refusal.Status == http.StatusBadRequest && refusal.Type != "":
			c.noteRefusal(refusal)
		case !refused || refusal.Status == http.StatusTooManyRequests || refusal.Status >= http.StatusBadGateway:
			return err
		case refusal.Status == http.StatusForbidden:
			c.findings.Pass("its mapping and settings were not simulated, which takes the cluster privilege manage_index_templates")
		}
		return nil
	}
}

func (c *indexCheck) noteRefusal(refusal *engine.Error) {
	// The definition was sent inside a simulated index template. Causes that mention that would only confuse.
	causes := slices.DeleteFunc(strings.Split(refusal.Explain(), "; "), func(cause string) bool { return strings.Contains(cause, "simulate_template") })
	fix, under := "correct mapping or settings in the rule", ""
	if len(c.templates.Names) > 0 {
		fix, under = fix+", or the index template", " under the index template "+strings.Join(c.templates.Names, ", ")
	}
	c.findings.Add(finding.Problem, fix, "the engine refuses its mapping or settings%s: %s", under, cmp.Or(strings.Join(causes, "; "), refusal.Explain()))
}
