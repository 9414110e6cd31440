package indexer

import (
	"context"
	"encoding/json"
	"fmt"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
)

const routingFix = "give the rule a new name, so that Tailrace builds an index beside this one, and move the searches to that, without their routing"

// routingObstacle says why writes by id alone cannot keep another program's index, or gives "".
func (e *Engine) routingObstacle(ctx context.Context, alias, name string, index *engine.Index) (string, error) {
	if routing, _ := index.Mappings["_routing"].(engine.Object); routing["required"] == true {
		return "its mapping requires a routing value, and Tailrace writes by id alone, so every write would be rejected", nil
	}
	if index.Shards() == 1 {
		return "", nil
	}
	var definition struct {
		SearchRouting string `json:"search_routing"`
	}
	if json.Unmarshal(index.Aliases[alias], &definition) == nil && definition.SearchRouting != "" {
		return "its alias has a routing value, and Tailrace writes by id alone, so searches would miss documents", nil
	}
	routed, err := e.client.CountRouted(ctx, name)
	if err != nil || routed == 0 {
		return "", err
	}
	return fmt.Sprintf("%d of its documents have custom routing, and Tailrace writes by id alone, so they would stay as duplicates on other shards", routed), nil
}

// findStrays adds to a report the documents that another program has routed out of a comparison's sight.
func (e *Engine) findStrays(ctx context.Context, name string, repair bool, report *change.Report) error {
	return e.client.Strays(ctx, name, func(strays []engine.Document) (err error) {
		for _, stray := range strays {
			report.Add(change.Difference{Key: stray.ID, ID: stray.ID, Kind: change.Extra})
		}
		left := len(strays)
		if repair {
			left, err = e.client.DeleteRouted(ctx, name, strays)
		}
		report.Repaired, report.Remaining = report.Repaired+len(strays)-left, report.Remaining+left
		return err
	})
}
