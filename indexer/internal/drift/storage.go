package drift

import (
	"regexp"
	"slices"
	"strings"

	"tailrace/indexer/internal/engine"
)

// inferenceField is where Elasticsearch keeps the embeddings of semantic_text fields. It comes with the vectors.
const inferenceField = "_inference_fields"

// Storage describes what an index does to a document between a write and a read. The zero value does nothing to it.
type Storage struct {
	// Ingested is set under an ingest pipeline, which may add fields.
	Ingested bool
	// Synthetic is set where the engine makes _source up again from the indexed values.
	Synthetic bool
	// Adds says which fields the ingest pipeline is known to add. It may be nil.
	Adds func(path string) bool

	disabled           bool
	includes, excludes *regexp.Regexp
	// excludesOwn is set if excludes names more than generated fields.
	excludesOwn bool
	generated   []string
	vectors     map[string]vectorField // by path
	// mapped has the path of each field in the mapping, and "" for the document. It is true for an object whose members
	// are all mapped, and so for nothing inside a JSON column.
	mapped map[string]bool

	strict bool
}

// StorageOf says how an index stores its documents, from its mapping and settings. generated is its rule's list.
func StorageOf(found *engine.Index, generated []string) Storage {
	source, _ := found.Mappings["_source"].(engine.Object)
	s := Storage{
		Ingested: len(found.Pipelines()) > 0,
		Synthetic: source["mode"] == "synthetic" || found.Setting("index.mapping.source.mode") == "synthetic" ||
			found.Setting("index.derived_source.enabled") == "true",
		disabled: source["enabled"] == false, includes: matchPaths(texts(source["includes"])), excludes: matchPaths(texts(source["excludes"])),
		generated: generated, vectors: map[string]vectorField{}, mapped: map[string]bool{"": true},
	}
	s.excludesOwn = slices.ContainsFunc(texts(source["excludes"]), func(pattern string) bool { return !s.isGenerated(pattern) })
	s.noteFields("", found.Mappings)
	return s
}

// texts reads a list in a mapping.
func texts(value any) []string {
	list, _ := value.([]any)
	all := make([]string, len(list))
	for i, item := range list {
		all[i], _ = item.(string)
	}
	return all
}

func (s Storage) noteFields(prefix string, object engine.Object) {
	properties, _ := object["properties"].(engine.Object)
	for name, definition := range properties {
		field, _ := definition.(engine.Object)
		// A JSON column whose keys are mapped always says whether the others are dynamic.
		s.mapped[prefix+name] = s.mapped[strings.TrimSuffix(prefix, ".")] && field["properties"] != nil && field["dynamic"] == nil && field["enabled"] != false
		if vector, isVector := vectorFieldOf(field); isVector {
			s.vectors[prefix+name] = vector
		}
		s.noteFields(prefix+name+".", field)
	}
}

// Strict gives the Storage for deciding that a document need not be written, where a doubt has to count as a difference.
// So it compares each field that the rule produces, even one that is generated or is left out of _source: a change of
// that column would otherwise never be written.
func (s Storage) Strict() Storage {
	s.strict = true
	return s
}

// Hides reports whether some fields cannot be read back, so that no comparison can vouch for them. Generated ones do not count.
func (s Storage) Hides() bool { return s.disabled || s.includes != nil || s.excludesOwn }

// Enriches reports whether the engine adds to each document that is written, perhaps by running a model.
func (s Storage) Enriches() bool {
	for _, field := range s.vectors {
		if field.semantic {
			return true
		}
	}
	return s.Ingested || len(s.generated) > 0
}

func (s Storage) filters() bool { return s.includes != nil || s.excludes != nil }

// reparses reports whether _source is not the text that was sent.
func (s Storage) reparses() bool { return s.Ingested || s.filters() || len(s.vectors) > 0 }

func (s Storage) hidden(path string) bool {
	return !s.strict && (s.includes != nil && !s.includes.MatchString(path) || s.excludes != nil && s.excludes.MatchString(path))
}

// mayVanish reports whether an object or an element is left out of _source once all its members are.
func (s Storage) mayVanish(path string) bool {
	for vector := range s.vectors {
		if strings.HasPrefix(vector, path+".") {
			return true
		}
	}
	return s.filters() && !s.strict
}

func (s Storage) isGenerated(path string) bool {
	return slices.ContainsFunc(s.generated, func(generated string) bool { return path == generated || strings.HasPrefix(path, generated+".") })
}

// isAdded reports whether a stored field that the wanted document lacks is the engine's work, and not left from an older row.
func (s Storage) isAdded(path string, value any) bool {
	if path == inferenceField || s.vectors[path].semantic || s.isGenerated(path) {
		return true
	}
	if s.Ingested && (s.Adds != nil && s.Adds(path) || s.wasNeverProduced(path)) {
		return true
	}
	members, _ := value.(map[string]any)
	for name, member := range members { // the engine also adds the objects around a generated field
		if !s.isAdded(path+"."+name, member) {
			return false
		}
	}
	return len(members) > 0
}

// wasNeverProduced relies on Tailrace having mapped each field that a rule produces, except the keys inside a JSON column.
func (s Storage) wasNeverProduced(path string) bool {
	_, isMapped := s.mapped[path]
	return !isMapped && s.mapped[path[:max(0, strings.LastIndex(path, "."))]]
}
