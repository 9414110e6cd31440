package discovery

import (
	"regexp"
	"slices"

	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

var (
	// secretText matches names that suggest a secret only on a column of text or bytes: a numeric session_id is a
	// plain reference. They are not part of config.LooksSecret, since that would take fields out of existing indexes.
	secretText = regexp.MustCompile(`(?i)(psk|pre_?shared_?key|sess(ion)?_?id|session_?data|mnemonic|seed_?phrase)$`)
	// wordPressValues are the columns in which WordPress keeps keys, salts and session tokens among ordinary values.
	wordPressValues = regexp.MustCompile(`(?i)(options\.option_value|(user|site)meta\.meta_value)$`)
	// settingValues are columns that often have a password in some row.
	settingValues = regexp.MustCompile(`(?i)(settings?|config(s|uration|_data)?)\.(\w+_)?value$`)
)

// holdsSecret reports whether a column should stay out of a new index.
func (c candidate) holdsSecret(column string) bool {
	kind := c.Columns[c.Find(column)].Kind
	if config.LooksSecret(column) {
		return true
	} else if kind != schema.Text && kind != schema.Binary {
		return false
	}
	isWordPress := c.Find("autoload") >= 0 || c.Find("meta_key") >= 0
	return secretText.MatchString(column) || isWordPress && wordPressValues.MatchString(c.Name.Table+"."+column)
}

// excludeSecrets lists the columns that hold secrets and that hide_secrets does not cover. An index that exists keeps
// the list that it has, and gets a warning for the rest.
func (c candidate) excludeSecrets(found *finding.List) (exclude []string) {
	if c.previous != nil {
		exclude = slices.Clone(c.previous.Exclude)
	}
	var hidden, excluded, shown []string
	for _, column := range c.ColumnNames() {
		switch {
		case config.LooksSecret(column):
			hidden = append(hidden, column)
		case schema.HasName(exclude, column):
			excluded = append(excluded, column)
		case c.holdsSecret(column) && c.previous == nil:
			exclude, excluded = append(exclude, column), append(excluded, column)
		case c.holdsSecret(column) || settingValues.MatchString(c.Name.Table+"."+column):
			shown = append(shown, column)
		}
	}
	if len(hidden) > 0 {
		found.Pass("columns of %s that look like secrets are left out: %s", c.Name, quoteAll(hidden))
	}
	if len(excluded) > 0 {
		found.Add(finding.Warning, "to choose the columns yourself, write a configuration file with tailrace init",
			"columns of %s that may hold secrets are left out, unless its index already has them: %s", c.Name, quoteAll(excluded))
	}
	if len(shown) > 0 {
		found.Add(finding.Warning, "leave the table out with --tables, or exclude the columns in a configuration file",
			"columns of %s that may hold secrets are indexed: %s", c.Name, quoteAll(shown))
	}
	return exclude
}
