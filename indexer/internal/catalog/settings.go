package catalog

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/mapping"
	"tailrace/internal/config"
)

// Settings are an index's, by their full names.
type Settings map[string]any

// SplitSettings gives the settings of a rule that only a new index can change, and those that change in place.
func SplitSettings(rule config.Index) (static, dynamic Settings) {
	static, dynamic = Settings{}, Settings{}
	mapping.FlattenSettings(static, "", (&document.Layout{Rule: rule}).Settings())
	for name, value := range static {
		if mapping.IsDynamic(name) {
			dynamic[name] = value
			delete(static, name)
		}
	}
	return static, dynamic
}

// Differences gives the sorted names of the settings that the two do not have alike.
func (s Settings) Differences(other Settings) []string {
	all := Settings{}
	maps.Copy(all, s)
	maps.Copy(all, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return reflect.DeepEqual(s[name], other[name]) })
}

// StaticHash hashes the parts of a rule that only a new index can change.
func StaticHash(rule config.Index) string {
	static, _ := SplitSettings(rule)
	rule.Settings, _ = json.Marshal(static) // it was JSON a moment ago
	return IndexHash(rule)
}

// A SettingsChange is dynamic settings that the engine has yet to take from a physical index's rule. Entries share it,
// so it is replaced and never changed.
type SettingsChange struct {
	// Names are the settings to send. One that the rule lacks is reset.
	Names []string `json:"names"`
	// From is the IndexHash of the rule before the change. It is empty if that rule had another StaticHash.
	From string `json:"from,omitempty"`
	// Refusal is the engine's reason for not taking them. They are sent again at the next start or reload.
	Refusal string `json:"refusal,omitempty"`
}

// TakeSettings gives p the settings of a rule, and notes which dynamic ones the engine has to be told of.
func (p *PhysicalIndex) TakeSettings(rule config.Index) {
	_, had := SplitSettings(p.Rule)
	_, wanted := SplitSettings(rule)
	from := ""
	if StaticHash(p.Rule) == StaticHash(rule) {
		from = IndexHash(p.Rule)
	}
	p.Rule.Settings = rule.Settings
	p.AddUnsent(had.Differences(wanted), from)
}

// AddUnsent adds to the settings that the engine has yet to take. from is as in a SettingsChange.
func (p *PhysicalIndex) AddUnsent(names []string, from string) {
	if p.Unsent != nil {
		names, from = slices.Concat(names, p.Unsent.Names), p.Unsent.From
	}
	if len(names) > 0 {
		p.Unsent = &SettingsChange{Names: slices.Compact(slices.Sorted(slices.Values(names))), From: from}
	}
}
