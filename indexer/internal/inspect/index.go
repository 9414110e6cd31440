package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ingest"
	"tailrace/indexer/internal/mapping"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/ownership"
	"tailrace/indexer/internal/render"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// An indexCheck tests one rule without writing anything.
type indexCheck struct {
	findings  finding.List
	client    *engine.Client
	pipelines *ingest.Inspector
	rule      config.Index
	db        schema.Database // nil if MySQL does not answer
	// bound and wanted are nil unless the rule fits the database.
	bound  *document.Bound
	wanted engine.Object
	// templates are those of the next index of this name, and templated is what they give it.
	templates engine.Templates
	templated *engine.Index
}

// CheckIndex tests a rule against the database and the engine, leaving out either if db or client is nil.
func CheckIndex(ctx context.Context, rule config.Index, db schema.Database, client *engine.Client, pipelines *ingest.Inspector) []finding.Finding {
	c := &indexCheck{findings: finding.List{Subject: "index " + rule.Name}, client: client, pipelines: pipelines, rule: rule, db: db}
	if db != nil {
		if err := c.checkRule(ctx, db); err != nil {
			c.findings.AddMessage(finding.Problem, err.Error(), "")
		}
	}
	if client != nil {
		if err := cmp.Or(c.checkIndex(ctx), c.checkAliases(ctx)); err != nil {
			c.findings.AddMessage(finding.Problem, err.Error(), "")
		}
	}
	return c.findings.Findings
}

func (c *indexCheck) checkRule(ctx context.Context, db schema.Database) error {
	bound, err := render.Bind(ctx, db, c.rule)
	if err != nil {
		return err
	}
	if c.wanted, err = bound.Properties(); err != nil {
		return err
	}
	c.bound = bound
	if bound.Built() {
		c.findings.Pass("the rule fits %s; each document is built by querying MySQL", bound.Table())
	} else {
		c.findings.Pass("the rule fits %s; its documents come from the binlog", bound.Table())
	}
	if bound.HasTenants() {
		return c.checkTenants(ctx, db)
	}
	return nil
}

// checkTenants warns of those that the rule does not fit.
func (c *indexCheck) checkTenants(ctx context.Context, db schema.Database) error {
	const mostListed = 10
	found, err := c.bound.Describe(ctx, db)
	if err != nil {
		return err
	}
	unfit, err := c.bound.Unfit(ctx, db, found.Tables())
	if err != nil {
		return err
	}
	all := len(found[c.bound.Table()])
	c.findings.Pass("it fits %d of the %d tables that match", all-len(unfit), all)
	for _, tenant := range unfit[:min(len(unfit), mostListed)] {
		c.findings.AddMessage(finding.Warning, fmt.Sprintf("the tenant %s would wait, because %s", tenant.Root, tenant.Reason), "")
	}
	return nil
}

func (c *indexCheck) checkIndex(ctx context.Context) error {
	found, err := c.client.Get(ctx, c.rule.Name)
	if err == nil {
		err = c.readTemplates(ctx, len(found) > 0)
	}
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		c.findings.Pass("it does not exist yet, and will be created")
		return cmp.Or(c.checkDefinition(ctx), c.checkFields(nil), c.checkNewIndex(ctx))
	}
	name, chosen := ChooseLive(found)
	if !chosen {
		c.findings.Add(finding.Problem, "point it at one, or choose another name", "the name is an alias of %d indexes", len(found))
		return nil
	} else if len(found) > 1 {
		c.findings.Add(finding.Warning, "", "the name is an alias of %d indexes, so searches find duplicates until `tailrace run` has taken it off all but one", len(found))
	}
	index := found[name]
	if err := errors.Join(c.checkIngest(ctx, name, index), c.checkNewIndex(ctx)); err != nil {
		return err
	}
	if index.Setting("index.verified_before_close") == "true" {
		c.findings.Add(finding.Problem, "POST /"+name+"/_open", "the index %s is closed", name)
		return nil
	}
	for _, block := range []string{"write", "read_only", "read_only_allow_delete"} {
		block = "index.blocks." + block
		if index.Setting(block) == "true" {
			c.findings.Add(finding.Problem, fmt.Sprintf("PUT /%s/_settings {%q: null}, once its cause (often a full disk) is gone", name, block), "%s is set on %s", block, name)
		}
	}
	m, err := meta.Of(name, index)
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
	} else if refusal != "" { // a check cannot see the stored state, which may show that the index is this pipeline's
		c.findings.AddMessage(finding.Problem, refusal+". Neither is needed if this pipeline's data directory has fed the index, as before a failover", "")
		return nil
	}
	c.findings.Pass("Tailrace already writes it as %s, which has %s", name, english.Plural(count, "document", ""))
	if have, _ := index.Mappings["properties"].(engine.Object); m.Foreign && c.bound != nil {
		c.compareMapping(have, index.Mappings["dynamic"])
	} else if !m.Foreign {
		return cmp.Or(c.checkDefinition(ctx), c.checkFields(index))
	}
	return nil
}

// RequireDefinition fails with a *config.Error if the engine refuses a rule's own mapping or settings, and with
// another error if it does not answer.
func RequireDefinition(ctx context.Context, client *engine.Client, db schema.Database, rule config.Index) error {
	if len(rule.Mapping)+len(rule.Settings) == 0 {
		return nil
	}
	c := &indexCheck{client: client, rule: rule, db: db}
	if err := c.checkRule(ctx, db); err != nil {
		return err
	}
	if err := c.readTemplates(ctx, true); err != nil {
		return err
	}
	if err := c.checkDefinition(ctx); err != nil {
		return err
	}
	for _, each := range c.findings.Findings {
		if each.Level == finding.Problem {
			return rule.Origin.Errorf("", "", "%s", each.Text)
		}
	}
	return nil
}

// checkOwner says why a pipeline without stored state would not write the index, or gives "".
func (c *indexCheck) checkOwner(ctx context.Context, name string, stamp *ownership.Stamp) (string, error) {
	if stamp != nil && c.db != nil && !stamp.Same(ownership.SourceOf(c.db, c.rule)) {
		return ownership.RefusalMessage(c.rule.Name, stamp.Source), nil
	}
	if stamp != nil || c.bound == nil {
		return "", nil
	}
	hasAnotherSource, err := SeemsToHaveAnotherSource(ctx, c.client, name, c.bound)
	if !hasAnotherSource {
		return "", err
	}
	return ownership.UnstampedRefusalMessage(c.rule.Name), err
}

// checkNewIndex tests what the engine's templates and the rule's settings would make of the next index of this name.
func (c *indexCheck) checkNewIndex(ctx context.Context) error {
	templated := c.templated
	if templated.HasAlias(c.rule.Name) {
		c.findings.Add(finding.Warning, "take the alias out of the index template; Tailrace sets it",
			"an index template gives each new index the alias %q, so a reindex starts with a moment in which the name also covers an empty index", c.rule.Name)
	}
	index := &engine.Index{Settings: engine.Object{}}
	mapping.FlattenSettings(index.Settings, "", templated.Settings)
	if c.bound != nil {
		mapping.FlattenSettings(index.Settings, "", c.bound.Settings())
	}
	if c.rule.Routing != "" && index.IsPartitioned() {
		c.findings.Add(finding.Problem, "take the setting out of the index template", "a new index would have %s, which routing does not support", engine.PartitionSetting)
	}
	if routing, _ := templated.Mappings[config.RoutingMapping].(engine.Object); routing["required"] == true && c.rule.Routing == "" {
		c.findings.Add(finding.Problem, routingFix+", or take _routing out of the index template",
			"an index template requires a routing value, and the rule gives none, so a new index would reject every write")
	}
	return c.checkIngest(ctx, "", index)
}

// checkIngest tests the pipelines of an index. name is empty for one that does not exist yet.
func (c *indexCheck) checkIngest(ctx context.Context, name string, index *engine.Index) error {
	effect, err := c.pipelines.Effect(ctx, name, index, c.rule.Routing != "")
	switch {
	case err != nil:
		return err
	case effect.Missing != "":
		c.findings.Add(finding.Problem, "create it, or correct default_pipeline or final_pipeline in the rule's settings or the index template",
			"the ingest pipeline %q does not exist, so no document can be written", effect.Missing)
	case effect.Reroutes(index):
		c.findings.AddMessage(finding.Problem, effect.Explain(c.rule.Name), "")
	case effect.Moves != "":
		c.findings.Add(finding.Warning, "take that processor out of the pipeline",
			"the ingest pipeline %q sets _routing, which works only while the index has one shard: with more, deletes would miss their documents", effect.Pipeline)
	case effect.Unread:
		c.findings.Add(finding.Warning, "give the user the cluster privilege read_pipeline",
			"the user cannot read the ingest pipeline %q, which must not set _routing, _id or _index", index.Pipelines()[0])
	}
	return nil
}
