package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"tailrace/internal/pace"
)

const retryDelay = 10 * time.Second

// keepTrying repeats a run that fails, until ctx ends. Kubernetes takes a pod out of service while any of its
// containers has exited, so a sidecar that gave up over a dropped table would take MySQL with it.
func keepTrying(ctx context.Context, problems io.Writer, run func() error) {
	for {
		err := run()
		if err == nil {
			return
		}
		fmt.Fprintf(problems, "tailrace: %v\nTrying again in %v.\n", err, retryDelay)
		if pace.Sleep(ctx, retryDelay) != nil {
			return
		}
	}
}
