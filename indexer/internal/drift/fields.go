package drift

import "bytes"

// HasFields reports whether a stored document has each top-level field of the wanted one, with the same value. It may
// have more, as an ingest pipeline adds them. But it may have the optional field only if the wanted document has it too.
func HasFields(stored, wanted []byte, optional string) bool {
	if bytes.Equal(stored, wanted) {
		return true
	}
	have, _ := Decode(stored).(map[string]any)
	want, isObject := Decode(wanted).(map[string]any)
	for name, value := range want {
		if other, found := have[name]; !found || !Same(value, other) {
			return false
		}
	}
	return isObject && have != nil && Same(want[optional], have[optional])
}
