package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tailrace/lagmon/report"
)

const (
	waitRetry = 50 * time.Millisecond
	// waitGrace leaves the server time to say why the wait timed out.
	waitGrace         = 5 * time.Second
	waitProgressEvery = 5 * time.Second
)

func init() { register(newWaitCommand) }

func newWaitCommand() *cobra.Command {
	var timeout time.Duration
	var strict bool
	command := &cobra.Command{
		Use:   "wait",
		Short: "Wait until everything committed so far is searchable",
		Long: `Wait until everything committed before this call is searchable or parked, and any pending copy has finished.
It keeps trying while tailrace run starts or restarts. On a timeout it says what is in the way and exits 1.`,
		RunE: func(command *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return usagef("--timeout must be above 0")
			}
			client, err := newAPIClient(command)
			if err != nil {
				return err
			}
			began := time.Now()
			stopProgress := showWaitProgress(command, client)
			waited, err := awaitSearchable(command.Context(), client, began.Add(timeout), strict)
			stopProgress()
			if err != nil {
				return err
			}
			waited.WaitedSeconds = float64(time.Since(began).Milliseconds()) / 1000
			if wantsJSON(command) {
				return printJSON(command, waited)
			}
			text := "Search is up to date (waited " + report.Span(waited.WaitedSeconds) + ")."
			if waited.Parked > 0 {
				text += fmt.Sprintf(" Parked documents: %d; see `tailrace parked list`.", waited.Parked)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), text)
			return err
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long to wait")
	command.Flags().BoolVar(&strict, "strict", false, "fail if any document is parked, or the last verify left a difference")
	addClientFlags(command)
	addJSONFlag(command)
	return command
}

func awaitSearchable(ctx context.Context, client *apiClient, deadline time.Time, strict bool) (*report.Waited, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(waitGrace))
	defer cancel()
	for {
		left := max(time.Until(deadline), time.Millisecond)
		query := url.Values{"timeout": {left.String()}, "strict": {strconv.FormatBool(strict)}}
		var waited report.Waited
		err := client.call(ctx, http.MethodPost, "/v1/wait?"+query.Encode(), nil, &waited)
		refused, answered := errors.AsType[*apiError](err)
		restarting := errors.Is(err, errUnreachable) ||
			(answered && (refused.Status == http.StatusServiceUnavailable || refused.Status == http.StatusBadGateway))
		if !restarting || time.Until(deadline) < waitRetry {
			return &waited, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(waitRetry):
		}
	}
}

// showWaitProgress prints the diagnosis to standard error every few seconds, until stop is called.
func showWaitProgress(command *cobra.Command, client *apiClient) (stop func()) {
	ctx, cancel := context.WithCancel(command.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(waitProgressEvery):
			}
			var status report.Status
			if client.call(ctx, http.MethodGet, "/v1/status", nil, &status) == nil && status.State != report.OK {
				command.PrintErrln(printable(status.Diagnosis))
			}
		}
	}()
	return func() { cancel(); <-done }
}
