// Package promises judges a simulated run. It learns what each index should hold and what the engine was sent, and
// says where Equal, Forward or Honest is broken. It does no I/O, and shares no code with the product.
package promises

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// Documents maps each id to its document, as JSON with sorted keys and no spaces.
type Documents = map[string]string

// Stamp is the column that every INSERT and UPDATE of the workload sets to a higher number than any before.
const Stamp = "stamp"

// A source is what matters of one _source in the engine.
type source struct {
	canonical string // in the form of Documents
	fields    map[string]any
	stamps    map[string]int64 // of the root row under "", and of each embedded row under its field and id
}

// sources parses each _source once. It grows with the writes of one run.
type sources map[string]*source

func (s sources) parse(text []byte) *source {
	if known := s[string(text)]; known != nil {
		return known
	}
	parsed := &source{canonical: string(text), stamps: map[string]int64{}}
	var fields map[string]any
	if err := json.Unmarshal(text, &fields); err == nil { // anything else equals no document, and is reported as that
		delete(fields, "_tailrace")
		canonical, _ := json.Marshal(fields) // it was JSON a moment ago
		parsed.canonical, parsed.fields = string(canonical), fields
		collectStamps(parsed.stamps, "", fields)
	}
	s[string(text)] = parsed
	return parsed
}

func collectStamps(into map[string]int64, path string, value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			collectStamps(into, path, element)
		}
	case map[string]any:
		if path != "" {
			id, _ := value["id"].(float64)
			path += " " + strconv.Itoa(int(id))
		}
		if stamp, ok := value[Stamp].(float64); ok {
			into[path] = int64(stamp)
		}
		for field, inner := range value {
			collectStamps(into, path+"."+field, inner)
		}
	}
}

func describe(document string) string {
	if document == "" {
		return "no document"
	}
	return document
}

func broken(promise, format string, values ...any) error {
	return fmt.Errorf("%s is broken: %s", promise, fmt.Sprintf(format, values...))
}
