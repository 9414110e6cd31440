package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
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

// A waitRequest is what the command line asks wait for.
type waitRequest struct {
	began   time.Time
	timeout time.Duration
	strict  bool
	indexes []string // nil for all
	gtids   string
}

func newWaitCommand() *cobra.Command {
	var request waitRequest
	command := &cobra.Command{
		Use:   "wait",
		Short: "Wait until everything committed so far is searchable",
		Long: `Wait until everything committed before this call is searchable or parked, and any pending copy has finished.
It keeps trying while tailrace run starts or restarts. On a timeout it says what is in the way and exits 1.`,
		Example: `  tailrace wait --index products --gtid 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5
  tailrace wait --url http://db1:8470,http://db2:8470`,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := request.validate(command); err != nil {
				return err
			}
			clients, err := newAPIClients(command)
			if err != nil {
				return err
			}
			request.began = time.Now()
			if len(clients) > 1 {
				return waitForFleet(command, clients, request)
			}
			stopProgress := showWaitProgress(command, clients[0], "")
			waited, err := awaitSearchable(command.Context(), clients[0], request)
			stopProgress()
			if err != nil {
				return err
			}
			waited.WaitedSeconds = float64(time.Since(request.began).Milliseconds()) / 1000
			if wantsJSON(command) {
				return printJSON(command, waited)
			}
			return printWaited(command, "Search is up to date", *waited)
		},
	}
	command.Flags().DurationVar(&request.timeout, "timeout", 30*time.Second, "how long to wait")
	command.Flags().BoolVar(&request.strict, "strict", false, "fail if any document is parked, a tenant waits, or the last verify left a difference")
	command.Flags().StringSliceVar(&request.indexes, "index", nil, "wait only for the indexes with these `NAMES`; repeat it, or use commas")
	command.Flags().StringVar(&request.gtids, "gtid", "", "also wait for the transactions of this GTID `SET`, as on a replica")
	addFleetFlags(command)
	addJSONFlag(command)
	return command
}

// validate refuses empty values, which are what a script passes when its variable is unset.
func (r *waitRequest) validate(command *cobra.Command) error {
	for i, name := range r.indexes {
		r.indexes[i] = strings.TrimSpace(name)
	}
	switch {
	case r.timeout <= 0:
		return usagef("--timeout must be above 0")
	case command.Flags().Changed("index") && (len(r.indexes) == 0 || slices.Contains(r.indexes, "")):
		return usagef("--index has an empty name; leave the flag out to wait for all indexes")
	case command.Flags().Changed("gtid") && strings.TrimSpace(r.gtids) == "":
		return usagef("--gtid is empty; give a GTID set, or leave the flag out if the server has no GTIDs")
	}
	return nil
}

// body carries the newer parameters. An older server refuses them there, where it would ignore them in the query.
func (r *waitRequest) body() any {
	if r.indexes == nil && r.gtids == "" {
		return nil
	}
	return struct {
		Index []string `json:"index,omitempty"`
		GTID  string   `json:"gtid,omitempty"`
	}{r.indexes, r.gtids}
}

func printWaited(command *cobra.Command, outcome string, waited report.Waited) error {
	text := outcome + " (waited " + report.Span(waited.WaitedSeconds) + ")."
	if waited.Parked > 0 {
		text += fmt.Sprintf(" Parked documents: %d; see `tailrace parked list`.", waited.Parked)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), text)
	return err
}

func awaitSearchable(ctx context.Context, client *apiClient, request waitRequest) (*report.Waited, error) {
	deadline := request.began.Add(request.timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(waitGrace))
	defer cancel()
	for {
		left := max(time.Until(deadline), time.Millisecond)
		query := url.Values{"timeout": {left.String()}, "strict": {strconv.FormatBool(request.strict)}}
		var waited report.Waited
		err := client.call(ctx, http.MethodPost, "/v1/wait?"+query.Encode(), request.body(), &waited)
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
func showWaitProgress(command *cobra.Command, client *apiClient, prefix string) (stop func()) {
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
				command.PrintErrln(prefix + printable(status.Diagnosis))
			}
		}
	}()
	return func() { cancel(); <-done }
}
