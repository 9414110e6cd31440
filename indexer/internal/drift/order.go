package drift

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// sortArrays puts the arrays at the matching paths of a decoded value into one fixed order, the inner ones first.
func sortArrays(path string, value any, unordered *regexp.Regexp) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			sortArrays(strings.TrimPrefix(path+"."+name, "."), member, unordered)
		}
	case []any:
		for _, item := range value {
			sortArrays(path, item, unordered)
		}
		if unordered.MatchString(path) {
			sortByText(value)
		}
	}
}

func sortByText(items []any) {
	texts := make([]string, len(items))
	for i, item := range items {
		encoded, _ := json.Marshal(item) // it has just been decoded
		texts[i] = string(encoded)
	}
	slices.Sort(texts)
	for i, text := range texts {
		items[i] = Decode([]byte(text))
	}
}
