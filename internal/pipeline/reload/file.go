package reload

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/lagmon/report"
)

const (
	// lookPatience is how long a status waits for the file, whose disk may hang.
	lookPatience = 250 * time.Millisecond
	// restFactor keeps reading the file to a tenth of the time, however often the status is asked for.
	restFactor = 9
	// maxNamed is the most keys in a note.
	maxNamed = 5
)

// A fileWatcher compares the file with the configuration that runs. It reads the file only when someone asks.
type fileWatcher struct {
	running func() *config.Config
	asked   chan chan struct{} // each is closed once the file has been read

	mu    sync.Mutex
	found report.Configuration
}

func (w *fileWatcher) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case done := <-w.asked:
			began := time.Now()
			w.compare()
			close(done)
			_ = pace.Sleep(ctx, restFactor*time.Since(began)) // the loop ends with ctx
		}
	}
}

func (w *fileWatcher) compare() {
	running := w.running()
	next, err := running.LoadAgain()
	var found report.Configuration
	if err != nil {
		found.Problem = withoutContents(err)
	} else {
		found.Differences, found.NeedRestart = config.Differences(running, next), config.NeedRestart(running, next)
	}
	found.Differs = err != nil || len(found.Differences) > 0
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running() != running {
		return
	}
	if found.Refused = w.found.Refused; !found.Differs {
		found = report.Configuration{}
	}
	w.found = found
}

// withoutContents says where a configuration has failed, and not why. Anyone may read the status, and the message of a
// parser or a server may quote a rule or a secret.
func withoutContents(err error) string {
	const see = "; `tailrace reload` gives the reason, and so does the log after a reload"
	located, misconfigured := errors.AsType[*config.Error](err)
	if !misconfigured {
		return "it could not be tested or started" + see
	}
	return (&config.Error{File: located.File, Line: located.Line, Err: errors.New("this cannot be used" + see)}).Error()
}

// noteReload takes the outcome of a reload.
func (w *fileWatcher) noteReload(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.found = report.Configuration{}
	} else {
		w.found.Differs, w.found.Refused = true, withoutContents(err)
	}
}

// Look brings State up to date, unless the file is slow to read.
func (c *Controller) Look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	done := make(chan struct{})
	select {
	case c.file.asked <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// State says how the file differed from what runs at the last Look, and gives that as notes too. It returns at once.
func (c *Controller) State() (state report.Configuration, notes []string) {
	c.file.mu.Lock()
	defer c.file.mu.Unlock()
	state = c.file.found
	state.Revision = c.Running().Revision
	const differs = "The configuration file on disk differs from what runs"
	switch {
	case state.Problem != "":
		notes = append(notes, fmt.Sprintf("%s, and cannot be loaded: %s.", differs, state.Problem))
	case len(state.NeedRestart) > 0:
		notes = append(notes, fmt.Sprintf("%s, and needs a restart for %s.", differs, nameSome(state.NeedRestart)))
	case len(state.Differences) > 0:
		notes = append(notes, fmt.Sprintf("%s, in %s; run `tailrace reload` to apply it.", differs, nameSome(state.Differences)))
	}
	if state.Refused != "" {
		notes = append(notes, "The last reload was refused, and the earlier configuration stays in force: "+strings.TrimSuffix(state.Refused, ".")+".")
	}
	return state, notes
}

func nameSome(keys []string) string {
	if len(keys) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:maxNamed], ", "), len(keys)-maxNamed)
	}
	return strings.Join(keys, ", ")
}
