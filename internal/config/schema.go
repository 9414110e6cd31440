package config

import (
	"maps"
	"strings"
)

// A keyInfo describes one key of the file.
type keyInfo struct {
	name  string
	form  form
	about string
}

// A keyList is the keys of one section.
type keyList []keyInfo

func (l keyList) names() []string {
	names := make([]string, len(l))
	for i, key := range l {
		names[i] = key.name
	}
	return names
}

// A form is the JSON Schema of a value. The first of its types is the usual one. A pattern applies only to strings, so
// it says which of them may stand for a number or a boolean.
type form map[string]any

func (f form) with(more form) form {
	merged := maps.Clone(f)
	maps.Copy(merged, more)
	return merged
}

// orVariable is a pattern for the given one, and for any text with a ${NAME}.
func orVariable(pattern string) string { return `^(` + pattern + `)$|\$\{\w+\}` }

// anyCase is a pattern for one of some words. JSON Schema's patterns have no flag that ignores case.
func anyCase(words ...string) string {
	var pattern strings.Builder
	for _, r := range strings.Join(words, "|") {
		if upper := strings.ToUpper(string(r)); upper != string(r) {
			pattern.WriteString("[" + string(r) + upper + "]")
		} else {
			pattern.WriteRune(r)
		}
	}
	return pattern.String()
}

var (
	textForm    = form{"type": []string{"string", "number", "boolean"}}
	secretForm  = textForm.with(form{"writeOnly": true})
	namesForm   = form{"type": []string{"array", "string", "number"}, "items": textForm}
	objectForm  = form{"type": []string{"object", "null"}}
	booleanForm = form{
		"type": []string{"boolean", "string", "integer"}, "minimum": 0, "maximum": 1,
		"pattern": orVariable(anyCase("true", "false", "yes", "no", "on", "off", "0", "1")),
	}
	sizeForm     = form{"type": []string{"string", "integer"}, "pattern": orVariable(`[0-9.]+ *([kKmMgGtTpPeE][iI]?)?[bB]?`)}
	durationForm = form{"type": []string{"string", "integer"}, "minimum": 0, "maximum": 0, "pattern": orVariable(`0|[0-9]+d|([0-9.]+(ns|us|µs|ms|s|m|h))+`)}

	// embedReference stands for an embed, which may hold others.
	embedReference = form{"$ref": "#/definitions/embed"}
	indexForm      = sectionOf(indexKeys).with(form{
		"type":  []string{"object"},
		"anyOf": []form{{"required": []string{"table"}}, {"required": []string{"sql"}}},
		// Beside sql, table can only give the pattern of the tenants.
		"dependencies": form{"sql": form{"required": []string{"id"}, "properties": form{"table": form{"pattern": orVariable(`.*\*.*`)}}}},
	})
)

func integerForm(least, most int) form {
	return form{"type": []string{"integer", "string"}, "minimum": least, "maximum": most, "pattern": orVariable(`[0-9_]+`)}
}

// choiceOf is one of some words, of which the first is the default. Editors offer the examples.
func choiceOf(words ...string) form {
	return form{"type": []string{"string"}, "default": words[0], "examples": words, "pattern": orVariable(anyCase(words...))}
}

func listOf(item form) form { return form{"type": []string{"array"}, "items": item} }

// mapOf is a map whose keys the user chooses.
func mapOf(value form) form { return objectForm.with(form{"additionalProperties": value}) }

func sectionOf(keys keyList) form {
	properties := form{}
	for _, key := range keys {
		properties[key.name] = key.form.with(form{"description": key.about})
	}
	return objectForm.with(form{"properties": properties, "additionalProperties": false})
}

// switchOr is a section for which true or false may stand.
func switchOr(keys keyList) form {
	return booleanForm.with(sectionOf(keys)).with(form{"type": []string{"object", "boolean", "string", "integer", "null"}})
}

// Schema gives the JSON Schema of the file, ready to be encoded. It requires no top-level key, because flags and
// variables may give any of them.
func Schema() map[string]any {
	return sectionOf(rootKeys).with(form{
		"$schema":           "http://json-schema.org/draft-07/schema#",
		"title":             "Tailrace's configuration",
		"type":              "object",
		"patternProperties": form{"^x-": form{"description": "Is ignored, so it can define anchors. Only x-revision has a meaning, for a reload."}},
		"definitions":       form{"embed": sectionOf(embedKeys).with(form{"type": []string{"object"}, "required": []string{"table"}})},
	})
}
