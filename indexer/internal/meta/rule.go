package meta

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/internal/config"
)

// SetRule records that the index has the mapping and the settings of a rule.
func (m *Meta) SetRule(rule config.Index) {
	m.IndexRule, m.StaticRule, m.Settings = catalog.IndexHash(rule), catalog.StaticHash(rule), dynamicTexts(rule)
}

// NoteSettings records that the engine has taken the dynamic settings of a rule. from is as in a catalog.SettingsChange.
func (m *Meta) NoteSettings(rule config.Index, from string) {
	m.Settings = dynamicTexts(rule)
	if m.IndexRule != "" && m.IndexRule == from || m.StaticRule == catalog.StaticHash(rule) {
		m.SetRule(rule)
	}
}

func dynamicTexts(rule config.Index) (texts []string) {
	_, dynamic := catalog.SplitSettings(rule)
	for _, name := range slices.Sorted(maps.Keys(dynamic)) {
		value, _ := json.Marshal(dynamic[name]) // it was JSON a moment ago
		texts = append(texts, name+"="+string(value))
	}
	return texts
}

// Compare reports whether the index was made under a rule that called for another mapping, id, table or static setting.
// If not, changed names the dynamic settings that differ from the rule's.
func (m *Meta) Compare(rule config.Index, index *engine.Index) (outdated bool, changed []string) {
	had := m.Settings
	switch {
	case m.IndexRule == "" && had == nil, m.IndexRule == catalog.IndexHash(rule) && m.StaticRule == "":
		return false, nil
	case m.StaticRule != "" && m.StaticRule != catalog.StaticHash(rule):
		return true, nil
	case m.StaticRule == "" && m.IndexRule != "":
		former, found := m.findFormer(rule, index)
		if !found {
			return true, nil
		}
		had = dynamicTexts(former)
	}
	return false, byName(had).Differences(byName(dynamicTexts(rule)))
}

func byName(texts []string) catalog.Settings {
	settings := catalog.Settings{}
	for _, text := range texts {
		name, value, _ := strings.Cut(text, "=")
		settings[name] = value
	}
	return settings
}

// maxGuesses bounds the search of findFormer. It is enough for six dynamic settings.
const maxGuesses = 4096

// A written is one setting as a rule spells it, with the values that it may have had. nil stands for none.
type written struct {
	path   []string
	values []any
}

// findFormer is for the Meta of an earlier release, which has only one hash of all settings. It looks for a rule with
// that hash, among those that differ from this one only in having the dynamic settings that the index has now.
func (m *Meta) findFormer(rule config.Index, index *engine.Index) (former config.Index, found bool) {
	settings := m.candidates(rule, index)
	for guess := range maxGuesses {
		tree, rest := engine.Object{}, guess
		for _, each := range settings {
			if value := each.values[rest%len(each.values)]; value != nil {
				putAt(tree, each.path, value)
			}
			rest /= len(each.values)
		}
		if rest > 0 {
			break
		}
		rule.Settings = nil
		if len(tree) > 0 {
			rule.Settings, _ = json.Marshal(tree) // plain data cannot fail
		}
		if catalog.IndexHash(rule) == m.IndexRule {
			return rule, true
		}
	}
	return rule, false
}

// candidates lists the rule's settings, and the two that are most often taken out of a rule.
func (m *Meta) candidates(rule config.Index, index *engine.Index) (all []written) {
	add := func(path []string, value any) {
		name := "index." + strings.TrimPrefix(strings.Join(path, "."), "index.")
		if !mapping.IsDynamic(name) {
			all = append(all, written{path, []any{value}})
			return
		}
		now, loading := m.Restore[name]
		if !loading {
			now = index.Setting(name)
		}
		values := []any{nil, now}
		if json.Valid([]byte(now)) { // the engine gives numbers and booleans as text
			values = append(values, json.RawMessage(now))
		}
		if value != nil {
			values = append(values, value)
		}
		all = append(all, written{path, values})
	}
	tree := (&document.Layout{Rule: rule}).Settings()
	walkLeaves(tree, nil, add)
	_, dynamic := catalog.SplitSettings(rule)
	for _, name := range []string{"number_of_replicas", "refresh_interval"} {
		if dynamic["index."+name] == nil && tree["index"] != nil {
			add([]string{"index", name}, nil)
		} else if dynamic["index."+name] == nil {
			add([]string{name}, nil)
		}
	}
	return all
}

func walkLeaves(tree engine.Object, path []string, visit func(path []string, value any)) {
	for _, key := range slices.Sorted(maps.Keys(tree)) {
		below := append(slices.Clip(path), key)
		if inner, ok := tree[key].(engine.Object); ok && len(inner) > 0 {
			walkLeaves(inner, below, visit)
		} else {
			visit(below, tree[key])
		}
	}
}

func putAt(tree engine.Object, path []string, value any) {
	for _, key := range path[:len(path)-1] {
		inner, ok := tree[key].(engine.Object)
		if !ok {
			inner = engine.Object{}
			tree[key] = inner
		}
		tree = inner
	}
	tree[path[len(path)-1]] = value
}
