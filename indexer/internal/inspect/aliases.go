package inspect

import (
	"context"
	"errors"
	"strings"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
	"tailrace/internal/finding"
)

// RequireShareable fails with a *config.Error unless each of these names can be a further alias of the rule's index.
func RequireShareable(ctx context.Context, client *engine.Client, rule config.Index, aliases ...string) error {
	for _, alias := range aliases {
		holders, err := client.Holders(ctx, alias)
		if err != nil {
			return err
		}
		if holders[alias] != nil {
			return rule.Origin.Errorf("aliases", alias, "the index %q cannot have the alias %q, because an index has that name. "+
				"To fix it: choose another alias, or delete that index", rule.Name, alias)
		}
		for name, holder := range holders {
			// The pipeline of that index would take the alias off this one, or find its writes refused.
			writeAlias := catalog.WriteAlias(name)
			if holder.HasAlias(writeAlias) && (alias == writeAlias || catalog.IsIndexNameOf(alias, name)) {
				return rule.Origin.Errorf("aliases", alias, "the index %q cannot have the alias %q, because Tailrace keeps that name for the index %s alone. "+
					"To fix it: choose another alias, and list it under aliases in both rules", rule.Name, alias, name)
			}
		}
	}
	return nil
}

// checkAliases tests the rule's further aliases.
func (c *indexCheck) checkAliases(ctx context.Context) error {
	if len(c.rule.Aliases) == 0 {
		return nil
	}
	names := strings.Join(c.rule.Aliases, ", ")
	if missing, _ := c.client.MissingPrivileges(ctx, c.rule.Aliases, []string{"manage"}); len(missing) > 0 {
		c.findings.Add(finding.Problem, "give the user's role the privilege manage on "+names, "the user may not set its aliases")
		return nil
	}
	err := RequireShareable(ctx, c.client, c.rule, c.rule.Aliases...)
	if _, refused := errors.AsType[*config.Error](err); refused {
		c.findings.AddMessage(finding.Problem, err.Error(), "")
		return nil
	}
	if err == nil {
		c.findings.Pass("searches can also find it as %s", names)
	}
	return err
}
