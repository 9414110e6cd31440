package drift

import (
	"bytes"
	"maps"
)

// HasFields reports whether a stored document has each top-level field of the wanted one, with the same value under
// Strict. It may have more only if they are generated, or an ingest pipeline may have added them. Any other is drift,
// and skipping the write would keep a repair from removing it. It may have the optional field only if the wanted
// document has it too.
func (s Storage) HasFields(stored, wanted []byte, optional string) bool {
	if bytes.Equal(stored, wanted) {
		return true
	}
	have, _ := Decode(stored).(map[string]any)
	want, isObject := Decode(wanted).(map[string]any)
	if !isObject || have == nil || !Same(want[optional], have[optional]) {
		return false
	}
	if s.Ingested {
		maps.DeleteFunc(have, func(name string, _ any) bool {
			_, isWanted := want[name]
			return !isWanted
		})
	}
	c := comparison{Storage: s.Strict(), absent: map[string]bool{}}
	c.compare("", want, have)
	return len(c.absent) == 0
}
