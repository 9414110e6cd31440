package lifecycle

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/dustin/go-humanize/english"

	"tailrace/indexer/internal/catalog"
	"tailrace/internal/config"
)

// keysInFile has the members of a stored rule that the file calls otherwise.
var keysInFile = map[string]string{"database": "table", "embeds": "embed"}

// describeChanges names the keys in which two resolved rules differ, in a clause.
func describeChanges(from, to config.Index) string {
	var keys []string
	for _, member := range membersOf(from).Differences(membersOf(to)) {
		if member != "compiled" && member != "settings" {
			keys = append(keys, cmp.Or(keysInFile[member], member))
		}
	}
	had, _ := catalog.SplitSettings(from)
	wanted, _ := catalog.SplitSettings(to)
	keys = append(slices.Compact(slices.Sorted(slices.Values(keys))), had.Differences(wanted)...)
	if len(keys) == 0 {
		return "a view or a table that it uses has changed"
	}
	return english.OxfordWordSeries(keys, "and") + english.PluralWord(len(keys), " has", " have") + " changed"
}

func membersOf(rule config.Index) (members catalog.Settings) {
	var raw map[string]json.RawMessage
	encoded, _ := json.Marshal(rule) // plain data cannot fail
	_ = json.Unmarshal(encoded, &raw)
	members = catalog.Settings{}
	for name, value := range raw {
		members[name] = string(value)
	}
	return members
}
