package document

import (
	"slices"
	"strings"

	"tailrace/indexer/internal/mapping"
)

// touchesGenerated reports whether the rule lists a field as generated, or an object around it, or a field inside it.
func (l *Layout) touchesGenerated(path string) bool {
	return slices.ContainsFunc(l.Rule.Generated, func(generated string) bool {
		return strings.HasPrefix(path+".", generated+".") || strings.HasPrefix(generated, path+".")
	})
}

// MayProduceGenerated reports whether the rule's own documents may have one of its generated fields, which the engine
// then changes and does not just add. A JSON column may hold any field.
func (b *Bound) MayProduceGenerated() (may bool) {
	properties, err := b.generate(b.root())
	mapping.Walk(properties, func(path string, field Object) {
		may = may || field["properties"] == nil && b.touchesGenerated(path)
	})
	return may || err != nil
}
