package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/config"
)

// A changed dynamic setting is stored with its rule as a catalog.SettingsChange, and the reconciler sends it. So a start
// does not wait for the engine, a crash loses nothing, and a setting that an operator has changed by hand is left alone.

// takeSettings gives the rule's dynamic settings, and its list of generated fields, to each active physical index,
// except one that the rule has outdated.
func takeSettings(e *catalog.Entry, rule config.Index) {
	if e.Next != nil {
		e.Next.TakeSettings(rule)
		e.Next.Rule.Generated = rule.Generated
	}
	if e.Next == nil || catalog.StaticHash(e.Live.Rule) == catalog.StaticHash(rule) {
		e.Live.TakeSettings(rule)
		e.Live.Rule.Generated = rule.Generated
	}
}

// compareWithMeta is for a physical index whose past the stored state does not know. It notes the dynamic settings that
// differ from the configured rule's, and reports whether the rule needs a new index.
func (x *Index) compareWithMeta(p *catalog.PhysicalIndex, m *meta.Meta, found *engine.Index) (outdated bool) {
	outdated, changed := m.Compare(x.layout.Rule, found)
	p.AddUnsent(changed, m.IndexRule)
	return outdated
}

func hasSettingsToSend(p *catalog.PhysicalIndex) bool {
	return p.Unsent != nil && p.Unsent.Refusal == ""
}

// sendSettings has the engine take the settings that have changed, except those that a first load has turned off.
// The caller is inside edit.
func (x *Index) sendSettings(ctx context.Context, p *catalog.PhysicalIndex) error {
	s := x.sinks[p.Name]
	if !hasSettingsToSend(p) || s == nil {
		return nil
	}
	settings, err := x.unsentValues(ctx, p)
	if err != nil {
		return err
	}
	change := *p.Unsent
	change.Names, err = s.ChangeSettings(ctx, settings)
	if refusal, ok := errors.AsType[*engine.Error](err); ok && refusal.Status == http.StatusBadRequest {
		p.Unsent = &catalog.SettingsChange{Names: p.Unsent.Names, From: change.From, Refusal: refusal.Explain()}
		x.logger.Error(explainRefusedSettings(x.name, p.Unsent))
		return nil
	}
	if err != nil {
		return err
	}
	sent := slices.DeleteFunc(slices.Sorted(maps.Keys(settings)), func(name string) bool { return slices.Contains(change.Names, name) })
	if len(sent) > 0 {
		x.logger.Info("changed settings in place", zap.String("name", p.Name), zap.Strings("settings", sent))
	}
	if p.Unsent = &change; len(change.Names) > 0 {
		return nil
	}
	p.Unsent = nil
	_, err = x.deps.meta.Edit(ctx, p.Name, func(m *meta.Meta, found *engine.Index) bool {
		s.Refresher.Observe(found)
		m.NoteSettings(p.Rule, change.From)
		return true
	})
	return err
}

// unsentValues gives the value of each unsent setting, which is the rule's, or else a template's, or else nil for the engine's default.
func (x *Index) unsentValues(ctx context.Context, p *catalog.PhysicalIndex) (engine.Object, error) {
	_, dynamic := catalog.SplitSettings(p.Rule)
	settings := engine.Object{}
	for _, name := range p.Unsent.Names {
		settings[name] = dynamic[name]
	}
	if slices.Contains(slices.Collect(maps.Values(settings)), nil) {
		templates, err := x.deps.client.TemplatesFor(ctx, p.Name)
		if err != nil {
			return nil, err
		}
		for name, value := range mapping.Compose(templates).Settings {
			if _, inRule := dynamic[name]; !inRule && slices.Contains(p.Unsent.Names, name) {
				settings[name] = value
			}
		}
	}
	if limit, unsent := settings[mapping.FieldLimitSetting]; !unsent || limit != nil {
		return settings, nil
	}
	found, err := x.deps.client.Require(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	have, _ := found.Mappings["properties"].(engine.Object)
	if limit := mapping.FieldLimit(have); limit > 0 { // as a new index would get it
		settings[mapping.FieldLimitSetting] = limit
	}
	return settings, nil
}

// sendHeldSettings is for the end of a first load.
func (x *Index) sendHeldSettings(ctx context.Context, name string) error {
	if p := x.Entry().Find(name); p == nil || !hasSettingsToSend(p) {
		return nil
	}
	return x.edit(ctx, func(e *catalog.Entry) error {
		if p := e.Find(name); p != nil {
			return engine.WithSlot(ctx, x.deps.requests, func() error { return x.sendSettings(ctx, p) })
		}
		return nil
	})
}

// SettingsWarnings has a sentence for each physical index whose changed settings the engine has refused.
func (x *Index) SettingsWarnings() (warnings []string) {
	for _, p := range x.Entry().Active() {
		if p.Unsent != nil && p.Unsent.Refusal != "" {
			warnings = append(warnings, explainRefusedSettings(x.name, p.Unsent))
		}
	}
	return slices.Compact(warnings)
}

func explainRefusedSettings(name string, change *catalog.SettingsChange) string {
	return fmt.Sprintf("The search engine refuses the change of %s, so %s keeps its old settings: %s. Correct the rule, then run `tailrace reload`.",
		strings.Join(change.Names, ", "), name, change.Refusal)
}
