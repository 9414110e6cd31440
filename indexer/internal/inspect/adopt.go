package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

// ChooseLive picks one of the indexes behind a name: the only one, or else the newest if Tailrace made them all.
func ChooseLive(behind map[string]*engine.Index) (name string, chosen bool) {
	for other, found := range behind {
		if m, _ := meta.Of(other, found); len(behind) > 1 && (m == nil || !m.Owned) {
			return "", false
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(behind)), catalog.CompareAges), true
}

const adoptFix = "choose another name, or add `adopt: true` after `tailrace check` has shown what that would change"

// RequireAdoptable fails unless the rule may use the index called name, which Tailrace has never written.
func RequireAdoptable(ctx context.Context, client *engine.Client, rule config.Index, name string, found *engine.Index, adopt bool) error {
	if err := client.Refresh(ctx, name); err != nil {
		return err
	}
	origin := rule.Origin
	if count, err := client.Count(ctx, name); err != nil {
		return err
	} else if count > 0 && !adopt {
		return origin.Errorf("", "", "the index %q holds %d documents that another program wrote, and they would be replaced or removed. To fix it: %s",
			rule.Name, count, adoptFix)
	}
	obstacle, fix, err := routingObstacle(ctx, client, rule, name, found)
	if obstacle != "" {
		return origin.Errorf("adopt", "", "the index %q cannot be taken over: %s. To fix it: %s", rule.Name, obstacle, fix)
	}
	return err
}

const (
	sideBySideFix = "give the rule a new name, so that Tailrace builds an index beside this one, and move the searches to that"
	routingFix    = "add `routing: FIELD` to the rule, with the field that holds each document's routing value"
)

// routingObstacle says why the rule's way of choosing shards cannot keep another program's index, or gives "".
func routingObstacle(ctx context.Context, client *engine.Client, rule config.Index, name string, index *engine.Index) (obstacle, fix string, err error) {
	var definition struct {
		SearchRouting string `json:"search_routing"`
	}
	_ = json.Unmarshal(index.Aliases[rule.Name], &definition) // the name may not be an alias
	mapped, _ := index.Mappings[config.RoutingMapping].(engine.Object)
	switch {
	case index.IsPartitioned():
		return "it has the setting " + engine.PartitionSetting + ", which Tailrace does not support", sideBySideFix, nil
	case definition.SearchRouting != "" && index.Shards() > 1:
		return "its alias has a routing value, so searches would miss the documents that Tailrace writes to other shards", sideBySideFix, nil
	case rule.Routing != "":
		return "", "", nil
	case mapped["required"] == true:
		return "its mapping requires a routing value, and the rule gives none, so every write would be rejected", routingFix, nil
	case index.Shards() == 1:
		return "", "", nil
	}
	routed, err := client.Routing().Count(ctx, name)
	if err != nil || routed == 0 {
		return "", "", err
	}
	return fmt.Sprintf("%d of its documents have custom routing, and the rule has none, so they would stay as duplicates on other shards", routed), routingFix, nil
}

// FindStrays adds to a report the documents that another program has written with a routing value, in an index
// that is not routed. A comparison looks documents up by id there, and so misses them. With repair it deletes them.
func FindStrays(ctx context.Context, client *engine.Client, name string, repair bool, report *change.Report) error {
	return client.Routing().Strays(ctx, name, func(strays []engine.Document) (err error) {
		for _, stray := range strays {
			report.Add(change.Difference{Key: stray.ID, ID: stray.ID, Kind: change.Extra})
		}
		left := len(strays)
		if repair {
			left, err = client.Routing().Delete(ctx, name, strays)
		}
		report.Repaired, report.Remaining = report.Repaired+len(strays)-left, report.Remaining+left
		return err
	})
}

// SeemsToHaveAnotherSource reports whether most of a sample of the index's documents have no row in this source.
// An index that an earlier release wrote has no stamp until its own pipeline is upgraded, so any other pipeline that
// meets it can only go by its documents.
func SeemsToHaveAnotherSource(ctx context.Context, client *engine.Client, name string, bound *document.Bound) (bool, error) {
	const stretches = 8
	var keys []string
	after := int64(-1)
	for range stretches {
		stretch, err := client.Walk(ctx, name, after, foreignSample/stretches, stretches)
		if err != nil {
			return false, err
		}
		for _, each := range stretch.Documents {
			if key, known := change.KeyOf(each.ID); known {
				keys = append(keys, key)
			}
		}
		if stretch.Next <= after || len(stretch.Documents) == 0 {
			break
		}
		after = stretch.Next
	}
	rowless := 0
	err := bound.Build(ctx, keys, document.Forms{}, func(_ []string, built []document.Built) error {
		for _, each := range built {
			if each.Document == nil && each.Rejection == "" {
				rowless++
			}
		}
		return nil
	})
	return 2*rowless > len(keys), err
}
