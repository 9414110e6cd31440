package indexer

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/pace"
)

// Ping returns nil if the engine serves requests about an index, which need not exist, and may be "".
func (e *Engine) Ping(ctx context.Context, index string) error { return e.client.Ping(ctx, index) }

// AnsweredAt is when a request last succeeded, or zero.
func (e *Engine) AnsweredAt() time.Time { return e.client.AnsweredAt() }

// WatchUsability notices indexes that are closed, blocked or red, also while nothing is written to them. Until the
// context ends, it keeps telling found what is wrong with each, by its configured name and with the fix.
func (k *Keeper) WatchUsability(ctx context.Context, found func(reasons map[string]string)) {
	const whileUnusable = 500 * time.Millisecond
	mayAskHealth := true
	for pause := time.Duration(0); pace.Sleep(ctx, pause) == nil; {
		configured := map[string]string{} // by the name in the engine
		for _, x := range k.indexes {
			if live := x.entry.Load().Live; live.Identity != "" {
				configured[live.Name] = x.name
			}
		}
		// If either request fails, the engine as a whole is reported by whoever pings it.
		blocked, err := k.client.Unusable(ctx, slices.Collect(maps.Keys(configured)))
		var red map[string]string
		if err == nil && mayAskHealth && len(configured) > 0 {
			red, err = k.client.Red(ctx)
			status := engine.StatusOf(err)
			mayAskHealth = status/100 != 4 || status == http.StatusTooManyRequests || status == http.StatusUnauthorized
		}
		reasons := map[string]string{}
		pause = surveyEvery
		for physical, name := range configured {
			if reason := cmp.Or(blocked[physical], red[physical]); reason != "" {
				reasons[name], pause = reason, whileUnusable
			}
		}
		found(reasons)
	}
}
