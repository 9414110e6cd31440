package pipeline

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/pace"
)

// secretFilesEvery is how soon a secret's file that has become unusable is noticed, if no connection needs it.
const secretFilesEvery = 2 * time.Second

// checkSecretFiles reports files with secrets that cannot be used, until stop is called. The last good value hides such
// a file, which would then fail the next start.
func (p *process) checkSecretFiles(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	settings := *p.Config
	var checking sync.WaitGroup
	checking.Go(func() {
		for logged := ""; pace.Sleep(ctx, secretFilesEvery) == nil; {
			settings.Alerts = p.reloads.Running().Alerts
			err := settings.CheckSecretFiles()
			cause.Looped(ctx, "reading the files with secrets", err)
			if err == nil {
				logged = ""
			} else if err.Error() != logged {
				logged = err.Error()
				p.Logger.Warn("a file with a secret cannot be used", zap.Error(err))
			}
		}
	})
	return func() {
		cancel()
		checking.Wait()
	}
}
