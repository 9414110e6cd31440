package catalog

import (
	"cmp"
	"regexp"
	"slices"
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

// A nameForm is what stands before the configured name, before the date and before the time in a physical index's name.
type nameForm struct{ prefix, beforeDate, beforeTime string }

// nameForms are tried in this order, because an engine refuses an index whose name falls under a data-stream template.
// Under Elasticsearch's logs-*-*, the second serves for logs, the third for logs-app, and the last for logs-app-prod.
// Each keeps less of what the user's roles and templates may match.
var nameForms = []nameForm{{"", "-", "-"}, {"", "-", "_"}, {"", "_", "_"}, {"tailrace-", "-", "."}}

var timeSuffix = regexp.MustCompile(`([-_])(\d{8})([-_.])(\d{9})$`)

// NewIndexName makes up the name of a physical index, from the configured name and the time.
func NewIndexName(name string) string { return NewIndexNames(name)[0] }

// NewIndexNames gives NewIndexName, and then the names to try if the engine refuses it.
func NewIndexNames(name string) (names []string) {
	now := time.Now().UTC()
	clock := strings.Replace(now.Format("150405.000"), ".", "", 1)
	for _, form := range nameForms {
		names = append(names, form.prefix+name+form.beforeDate+now.Format("20060102")+form.beforeTime+clock)
	}
	return names
}

// NamesAfter gives those of NewIndexNames that come after the form of a name which the engine has refused.
func NamesAfter(name, refused string) []string { return NewIndexNames(name)[formOf(name, refused)+1:] }

// formOf gives the place of physicalName's form in nameForms, or -1.
func formOf(name, physicalName string) int {
	parts := timeSuffix.FindStringSubmatch(physicalName)
	return slices.IndexFunc(nameForms, func(form nameForm) bool {
		return parts != nil && physicalName == form.prefix+name+form.beforeDate+parts[2]+form.beforeTime+parts[4]
	})
}

// IsIndexNameOf reports whether NewIndexNames could have made physicalName from name.
func IsIndexNameOf(name, physicalName string) bool { return formOf(name, physicalName) >= 0 }

// NamePattern gives the wildcard for the names of physicalName's form. For any other name it is that of the first form.
func NamePattern(name, physicalName string) string {
	form := nameForms[max(formOf(name, physicalName), 0)]
	return form.prefix + name + form.beforeDate + "*"
}

// NamePatterns gives the wildcards that find an entry's physical indexes, and those that a lost data directory knew of.
// It leaves out the forms that the entry does not use, since the user may have no privileges on them.
func (e *Entry) NamePatterns(name string) []string {
	patterns := []string{NamePattern(name, "")}
	for _, p := range slices.Concat(e.Active(), e.Retired) {
		patterns = append(patterns, NamePattern(name, p.Name))
	}
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

// CompareAges orders physical indexes by the time in their names, the oldest first.
func CompareAges(a, b string) int {
	timeOf := func(name string) string { return timeSuffix.ReplaceAllString(timeSuffix.FindString(name), "$2$4") }
	return cmp.Or(cmp.Compare(timeOf(a), timeOf(b)), cmp.Compare(a, b))
}

// WriteAlias names the alias through which a physical index is written. If the index's name has had to avoid a data-stream
// template, the alias does too. Otherwise a delete that is sent while the alias is missing would create a data stream.
func WriteAlias(name string) string {
	if parts := timeSuffix.FindStringSubmatch(name); parts != nil && parts[3] != "-" {
		return name + "_write"
	}
	return name + "-write"
}
