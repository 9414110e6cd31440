package indexer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// CheckTarget tests that the engine answers. usable says whether it did.
func (e *Engine) CheckTarget(ctx context.Context, anyIndex string) (findings []finding.Finding, usable bool) {
	found := finding.List{Subject: "target"}
	_, err := e.client.Get(ctx, anyIndex)
	switch {
	case err != nil && strings.Contains(err.Error(), "x509: "):
		found.Add(finding.Problem, "set target.tls.ca to the authority that signed the engine's certificate", "%v", err)
	case err != nil && engine.StatusOf(err) != http.StatusForbidden: // privileges are each index's matter
		found.AddMessage(finding.Problem, err.Error(), "check target.url, and that this machine can reach the engine")
	default:
		if version := e.client.Version(ctx); version != "" {
			found.Pass("version %s answers", version)
		} else {
			found.Add(finding.Warning, "give the user the cluster privilege monitor, if the engine is Elasticsearch 7 and a column is a POINT",
				"the engine answers, but does not tell its version")
		}
		return found.Findings, true
	}
	return found.Findings, false
}

// An indexCheck tests one rule without writing anything.
type indexCheck struct {
	finding.List
	*Engine
	rule config.Index
	// bound and wanted are nil unless the rule fits the database.
	bound  *document.Bound
	wanted engine.Object
}

// CheckIndex tests a rule against the database and the engine, leaving out either if it is nil.
func CheckIndex(ctx context.Context, rule config.Index, db schema.Database, search *Engine) []finding.Finding {
	c := &indexCheck{List: finding.List{Subject: "index " + rule.Name}, Engine: search, rule: rule}
	if db != nil {
		if err := c.checkRule(ctx, db); err != nil {
			c.AddMessage(finding.Problem, err.Error(), "")
		}
	}
	if search != nil && c.checkPrivileges(ctx) {
		if err := c.checkIndex(ctx); err != nil {
			c.AddMessage(finding.Problem, err.Error(), "")
		}
	}
	return c.Findings
}

func bindRule(ctx context.Context, db schema.Database, rule config.Index) (bound *document.Bound, warnings []string, err error) {
	resolved, warnings, err := document.Resolve(ctx, db, rule)
	if err != nil {
		return nil, nil, err
	}
	layout, err := document.NewLayout(resolved)
	if err == nil {
		bound, err = layout.Bind(ctx, db)
	}
	return bound, warnings, err
}

func (c *indexCheck) checkRule(ctx context.Context, db schema.Database) error {
	bound, warnings, err := bindRule(ctx, db, c.rule)
	if err != nil {
		return err
	}
	if c.wanted, err = bound.Properties(); err != nil {
		return err
	}
	if c.bound = bound; bound.Built() {
		c.Pass("the rule fits %s; its documents are built by query", bound.Table())
	} else {
		c.Pass("the rule fits %s; its documents come from the binlog", bound.Table())
	}
	for _, warning := range warnings {
		c.AddMessage(finding.Warning, warning, "")
	}
	return nil
}

func (c *indexCheck) checkPrivileges(ctx context.Context) (canLook bool) {
	name, needed := c.rule.Name, []string{"manage", "read", "write"}
	missing, known := c.client.MissingPrivileges(ctx, []string{name, name + "-*"}, needed)
	if len(missing) > 0 {
		c.Add(finding.Problem, fmt.Sprintf(`PUT /_security/role/ROLE {"indices": [{"names": [%q, %q], "privileges": ["manage", "read", "write"]}]}`, name, name+"-*"),
			"the search engine's user lacks %s on %s or %[2]s-*", strings.Join(missing, ", "), name)
	} else if known {
		c.Pass("the search engine's user has its privileges")
	}
	return len(missing) == 0 || slices.Equal(missing, []string{"write"})
}

func (c *indexCheck) checkIndex(ctx context.Context) error {
	found, err := c.client.Get(ctx, c.rule.Name)
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		c.Pass("it does not exist yet, and will be created")
		c.checkDefinition(ctx)
		return nil
	case len(found) > 1:
		c.Add(finding.Problem, "point it at one, or choose another name", "the name is an alias of %d indexes", len(found))
		return nil
	}
	name := slices.Collect(maps.Keys(found))[0]
	index := found[name]
	if index.Setting("index.verified_before_close") == "true" {
		c.Add(finding.Problem, "POST /"+name+"/_open", "the index %s is closed", name)
		return nil
	}
	for _, block := range []string{"write", "read_only", "read_only_allow_delete"} {
		if block = "index.blocks." + block; index.Setting(block) == "true" {
			c.Add(finding.Problem, fmt.Sprintf("PUT /%s/_settings {%q: null}, once its cause (often a full disk) is gone", name, block), "%s is set on %s", block, name)
		}
	}
	m, err := metaOf(name, index)
	if err != nil {
		return err
	}
	count, err := c.client.Count(ctx, name)
	if err != nil {
		return err
	} else if m == nil {
		return c.checkForeign(ctx, name, index, count)
	}
	c.Pass("Tailrace keeps %s, which has %d documents", name, count)
	if have, _ := index.Mappings["properties"].(engine.Object); m.Foreign && c.bound != nil {
		c.compareMapping(have, index.Mappings["dynamic"])
	} else if !m.Foreign {
		c.checkDefinition(ctx)
	}
	return nil
}

// checkDefinition has the engine judge the rule's own mapping and settings, if the user may ask that.
func (c *indexCheck) checkDefinition(ctx context.Context) {
	if c.bound == nil || len(c.rule.Mapping)+len(c.rule.Settings) == 0 {
		return
	}
	settings := engine.Object{fieldLimit: roomFor(c.wanted) + 1000}
	flatten(settings, "", c.bound.Settings())
	for {
		err := c.client.TryDefinition(ctx, engine.Object{"settings": settings, "mappings": engine.Object{"properties": c.wanted}})
		refusal, refused := errors.AsType[*engine.Error](err)
		switch {
		case len(document.Substitute(c.wanted, engine.UnknownType(err))) > 0:
			continue
		case err == nil:
			c.Pass("the engine accepts its mapping and settings")
		case refused && refusal.Status == http.StatusBadRequest && refusal.Type != "":
			c.Add(finding.Problem, "correct mapping or settings in the rule", "the engine refuses its mapping or settings: %s", refusal.Explain())
		}
		return
	}
}
