package catalog

import (
	"regexp"
	"strings"
	"time"

	"tailrace/indexer/internal/document"
	"tailrace/internal/config"
)

// DocumentHash hashes the parts of a rule that decide what a document holds, and on which shard.
func DocumentHash(rule config.Index) string { return withRouting(contentHash(rule), rule) }

// withRouting leaves the hash of a rule without routing as it has always been.
func withRouting(hash string, rule config.Index) string {
	if rule.Routing == "" {
		return hash
	}
	return document.Fingerprint(hash, rule.Routing)
}

func contentHash(rule config.Index) string {
	parts := []any{rule.Shape, rule.ID}
	if rule.Compiled != nil {
		parts = append(parts, rule.SQL, rule.Compiled)
	}
	if rule.OriginFields != (config.OriginFields{}) {
		parts = append(parts, rule.OriginFields)
	}
	return document.Fingerprint(parts...)
}

// IndexHash hashes the parts of a rule that define the index itself, with all its settings. An index's _meta records it.
func IndexHash(rule config.Index) string {
	return withRouting(document.Fingerprint(rule.Mapping, rule.Settings, rule.ID, rule.Database, rule.Table), rule)
}

// NewIndexName makes up the name of a physical index, from the configured name and the time.
func NewIndexName(name string) string {
	return name + "-" + strings.Replace(time.Now().UTC().Format("20060102-150405.000"), ".", "", 1)
}

var timeSuffix = regexp.MustCompile(`^-\d{8}-\d{9}$`)

// IsIndexNameOf reports whether NewIndexName could have made physicalName from name.
func IsIndexNameOf(name, physicalName string) bool {
	suffix, found := strings.CutPrefix(physicalName, name)
	return found && timeSuffix.MatchString(suffix)
}

// WriteAlias names the alias through which a physical index is written.
func WriteAlias(name string) string { return name + "-write" }
