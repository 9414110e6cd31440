package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// checkFields looks for fields that the engine would map, but that would not serve. existing may be nil.
func (c *indexCheck) checkFields(existing *engine.Index) error {
	if c.bound == nil {
		return nil
	}
	properties, err := c.bound.PropertiesUnder(c.templated.Mappings)
	if err != nil {
		return err
	}
	index, have := c.templated, map[string]engine.Object{}
	if existing != nil {
		index, have = existing, mapping.ByPath(mapping.PropertiesOf(existing.Mappings))
	}
	c.checkWholeMapping(index)
	columns, named := c.bound.Columns(), mapping.ByPath(mapping.PropertiesOf(c.templated.Mappings))
	var outdated []string
	mapping.Walk(properties, func(path string, field engine.Object) {
		column, isColumn := columns[path]
		switch had := have[path]; {
		case had != nil && named[path] != nil && !mapping.Serves(had, field):
			outdated = append(outdated, path)
		case !isColumn && mapping.TypeOf(field) == "geo_point":
			c.checkPoint(path, columns)
		case column.Kind == schema.Binary && mapping.TypeOf(field) == "text":
			c.findings.Add(finding.Warning, c.binaryFix(path, column), "no search can find the words in %s: its column is %s, so they are written as Base64", path, column.Type)
		case isColumn && named[path] == nil && c.rule.Mapping[path] == nil: // otherwise the user has chosen its mapping
			c.checkSearchable(path, column, field)
		}
	})
	if len(outdated) > 0 {
		c.findings.Add(finding.Warning, "tailrace reindex "+c.rule.Name, "an index template maps %s otherwise than the index that exists", strings.Join(outdated, ", "))
	}
	return nil
}

// checkWholeMapping looks at the parameters that a template sets for all fields.
func (c *indexCheck) checkWholeMapping(index *engine.Index) {
	const fix = "take %s out of the index template, and reindex if the index exists"
	if drift.StorageOf(index, c.rule.Generated).Hides() {
		c.findings.Add(finding.Warning, fmt.Sprintf(fix, "_source")+", unless that is wanted",
			"its mapping leaves fields out of _source, so `tailrace verify` and spot checks cannot compare them")
	}
	if mapping.IsStoredOnly(index.Mappings) {
		c.findings.Add(finding.Warning, fmt.Sprintf(fix, "`enabled: false`"), "no search can find any field, because the whole mapping is disabled")
	}
}

// checkPoint tests a geo_point that is made of several columns.
func (c *indexCheck) checkPoint(path string, columns map[string]schema.Column) {
	var members []string
	for _, other := range slices.Sorted(maps.Keys(columns)) {
		if member, inside := strings.CutPrefix(other, path+"."); inside {
			members = append(members, member)
		}
	}
	if len(members) > 0 && !slices.Equal(members, []string{"lat", "lon"}) && !slices.Equal(members, []string{"coordinates", "type"}) {
		c.findings.Add(finding.Problem, fmt.Sprintf("under rename, name the coordinates %s.lat and %[1]s.lon, and put nothing else there", path),
			"%s is a geo_point, which takes only lat and lon, and the rule gives it %s", path, strings.Join(members, ", "))
	}
}

// checkSearchable warns of a field whose generated mapping only stores it.
func (c *indexCheck) checkSearchable(path string, column schema.Column, field engine.Object) {
	var fix string
	keep := fmt.Sprintf("`mapping: {%s: {enabled: false}}`", path)
	switch {
	case mapping.TypeOf(field) == "binary":
		fix, keep = c.binaryFix(path, column), fmt.Sprintf("`mapping: {%s: {type: binary}}`", path)
	case !mapping.IsStoredOnly(field):
		return
	case column.Kind == schema.JSON:
		fix = fmt.Sprintf("if it holds objects, add `mapping: {%s: {dynamic: true}}`; if it holds texts or lists of them, `mapping: {%[1]s: {type: keyword}}`", path)
	case column.Kind == schema.Vector:
		fix = "under mapping, give it the type dense_vector, or knn_vector on OpenSearch"
	case column.Kind == schema.Point:
		fix = fmt.Sprintf("if its coordinates are longitude and latitude, add `mapping: {%s: {type: geo_point}}`", path)
	default:
		fix = fmt.Sprintf("if its coordinates are longitude and latitude, add `mapping: {%s: {type: geo_shape}}`", path)
	}
	c.findings.Add(finding.Warning, fix+"; to only store it, say so with "+keep,
		"no search can find %s: it is %s, which is stored but not indexed", path, cmp.Or(column.Type, string(column.Kind)))
}

// binaryFix has MySQL turn the bytes into text.
func (c *indexCheck) binaryFix(path string, column schema.Column) string {
	const orHex = " (for a hash or a UUID, use HEX instead)"
	computed := slices.ContainsFunc(c.rule.Fields, func(field config.Field) bool { return field.Name == path })
	if computed || c.rule.SQL != "" || strings.Contains(path, ".") || column.Name != path || c.embeds(path) {
		return "if it holds text, compute the field with CONVERT(... USING utf8mb4), under fields or in the SQL" + orHex
	}
	return fmt.Sprintf("if it holds text, add `fields: {%s: %q}`%s", path, "CONVERT("+schema.Quote(column.Name)+" USING utf8mb4)", orHex)
}

func (c *indexCheck) embeds(name string) bool {
	return slices.ContainsFunc(c.rule.Embeds, func(embed config.Embed) bool { return embed.Name == name })
}
