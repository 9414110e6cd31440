package reload

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"time"

	"tailrace/internal/config"
	"tailrace/internal/pace"
)

const (
	// pollEvery is also how long a file must stay the same before it counts, since it may be only half written.
	pollEvery = time.Second
	// refusedRetry is the pause before a refused file is tried again. A server may have been down, or a migration late.
	refusedRetry = 30 * time.Second
	// maxHashedBytes is more than a configuration may have.
	maxHashedBytes = 8 << 20
)

// followFile reloads each time the file has changed, until ctx ends. It goes by changes of the file, and not by how the
// file differs from what runs: a standby that was elected may run a newer configuration than its own file has yet.
func (c *Controller) followFile(ctx context.Context) {
	first := c.options.Config
	seen := hashOf(first.File)
	tried := seen
	if now, err := first.LoadAgain(); err != nil || now.Revision != first.Revision || len(config.Differences(first, now)) > 0 {
		tried = "" // it has changed since the process read it
	}
	var retryAt time.Time
	for pace.Sleep(ctx, pollEvery) == nil {
		before := seen
		seen = hashOf(first.File)
		if seen != before || seen == tried && (retryAt.IsZero() || time.Now().Before(retryAt)) {
			continue
		}
		tried, retryAt = seen, time.Time{}
		if err := c.reloadOrDefer(ctx); err != nil && !errors.Is(err, errNoSource) {
			retryAt = time.Now().Add(refusedRetry)
		}
	}
}

// hashOf gives a hash of what a file holds, or "" if it cannot be read.
func hashOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, io.LimitReader(file, maxHashedBytes)); err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}
