package indexer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// CheckTarget tests that the engine answers, and the user's privileges on these indexes. usable says whether they can be looked at.
func (e *Engine) CheckTarget(ctx context.Context, indexes []string) (findings []finding.Finding, usable bool) {
	found, anyIndex := finding.List{Subject: "target"}, "tailrace"
	if len(indexes) > 0 {
		anyIndex = indexes[0]
	}
	_, err := e.client.Get(ctx, anyIndex)
	switch {
	case err != nil && strings.Contains(err.Error(), "x509: "):
		found.Add(finding.Problem, "set target.tls.ca to the authority that signed the engine's certificate", "%v", err)
	case err != nil && engine.StatusOf(err) != http.StatusForbidden:
		found.AddMessage(finding.Problem, err.Error(), "check target.url, and that this machine can reach the engine")
	default:
		if version := e.client.Version(ctx); version != "" {
			found.Pass("version %s answers", version)
		} else {
			found.Add(finding.Warning, "give the user the cluster privilege monitor, if the engine is Elasticsearch 7 and a column is a POINT",
				"the engine answers, but does not tell its version")
		}
		usable = e.checkPrivileges(ctx, &found, indexes)
	}
	return found.Findings, usable
}

// checkPrivileges gives one role for all indexes, since the request that sets a role replaces all of it.
func (e *Engine) checkPrivileges(ctx context.Context, found *finding.List, indexes []string) (canLook bool) {
	var names []string
	for _, name := range indexes {
		names = append(names, name, name+"-*")
	}
	needed := []string{"manage", "read", "write"}
	missing, known := e.client.MissingPrivileges(ctx, names, needed)
	if len(missing) > 0 {
		role, _ := json.Marshal(engine.Object{"cluster": []string{"monitor"}, "indices": []engine.Object{{"names": names, "privileges": needed}}}) // plain data cannot fail
		found.Add(finding.Problem, fmt.Sprintf("give the user this role: PUT /_security/role/tailrace %s", role),
			"the user lacks %s on an index, or on the names that Tailrace makes from it", strings.Join(missing, ", "))
	} else if known {
		found.Pass("the user has its privileges")
	}
	return len(missing) == 0 || slices.Equal(missing, []string{"write"})
}

// An indexCheck tests one rule without writing anything.
type indexCheck struct {
	finding.List
	*Engine
	rule config.Index
	db   schema.Database // nil if MySQL does not answer
	// bound and wanted are nil unless the rule fits the database.
	bound  *document.Bound
	wanted engine.Object
}

// CheckIndex tests a rule against the database and the engine, leaving out either if it is nil.
func CheckIndex(ctx context.Context, rule config.Index, db schema.Database, search *Engine) []finding.Finding {
	c := &indexCheck{List: finding.List{Subject: "index " + rule.Name}, Engine: search, rule: rule, db: db}
	if db != nil {
		if err := c.checkRule(ctx, db); err != nil {
			c.AddMessage(finding.Problem, err.Error(), "")
		}
	}
	if search != nil {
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

func (c *indexCheck) checkIndex(ctx context.Context) error {
	found, err := c.client.Get(ctx, c.rule.Name)
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		c.Pass("it does not exist yet, and will be created")
		c.checkDefinition(ctx)
		return c.checkNewIndex(ctx)
	}
	name, chosen := chooseLive(found)
	if !chosen {
		c.Add(finding.Problem, "point it at one, or choose another name", "the name is an alias of %d indexes", len(found))
		return nil
	} else if len(found) > 1 {
		c.Add(finding.Warning, "", "the name is an alias of %d indexes, so searches find duplicates until `tailrace run` has taken it off all but one", len(found))
	}
	index := found[name]
	if err := errors.Join(c.checkIngest(ctx, name, index), c.checkNewIndex(ctx)); err != nil {
		return err
	}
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
	if refusal, err := c.checkOwner(ctx, name, m.Owner); err != nil {
		return err
	} else if refusal != "" { // the stored state, which may give it a claim, is out of a check's sight
		c.AddMessage(finding.Problem, refusal+". Neither is needed if this pipeline's data directory has fed the index, as before a failover", "")
		return nil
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
			// The outer causes speak only of the template that carried the question.
			causes := slices.DeleteFunc(strings.Split(refusal.Explain(), "; "), func(cause string) bool { return strings.Contains(cause, "simulate_template") })
			c.Add(finding.Problem, "correct mapping or settings in the rule", "the engine refuses its mapping or settings: %s",
				cmp.Or(strings.Join(causes, "; "), refusal.Explain()))
		}
		return
	}
}

// checkOwner says why a pipeline without stored state would not write the index, or gives "".
func (c *indexCheck) checkOwner(ctx context.Context, name string, stamp *ownership.Stamp) (string, error) {
	if stamp != nil && c.db != nil && !stamp.Same(sourceOf(c.db, c.rule)) {
		return ownedElsewhere(c.rule.Name, stamp.Source), nil
	}
	if stamp != nil || c.bound == nil {
		return "", nil
	}
	anothers, err := c.seemsAnothers(ctx, name, c.bound)
	if !anothers {
		return "", err
	}
	return seemsOwnedElsewhere(c.rule.Name), err
}

// checkNewIndex tests what the engine's templates and the rule's settings would make of the next index of this name.
func (c *indexCheck) checkNewIndex(ctx context.Context) error {
	templated := c.client.FromTemplates(ctx, timedName(c.rule.Name))
	if hasAlias(templated, c.rule.Name) {
		c.Add(finding.Warning, "take the alias out of the index template; Tailrace sets it",
			"an index template gives each new index the alias %q, so a reindex starts with a moment in which the name also covers an empty index", c.rule.Name)
	}
	index := &engine.Index{Settings: engine.Object{}}
	flatten(index.Settings, "", templated.Settings)
	if c.bound != nil {
		flatten(index.Settings, "", c.bound.Settings())
	}
	return c.checkIngest(ctx, "", index)
}

// checkIngest tests the pipelines of an index. name is empty for one that does not exist yet.
func (c *indexCheck) checkIngest(ctx context.Context, name string, index *engine.Index) error {
	effect, err := c.ingestEffect(ctx, name, index)
	switch {
	case err != nil:
		return err
	case reroutes(effect, index):
		c.AddMessage(finding.Problem, effect.explain(c.rule.Name), "")
	case effect.Moves != "":
		c.Add(finding.Warning, "take that processor out of the pipeline",
			"the ingest pipeline %q sets _routing, which works only while the index has one shard: with more, deletes would miss their documents", effect.Pipeline)
	case effect.unread:
		c.Add(finding.Warning, "give the user the cluster privilege read_pipeline",
			"the user cannot read the ingest pipeline %q, which must not set _routing, _id or _index", index.Pipelines()[0])
	}
	return nil
}
