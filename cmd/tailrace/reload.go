package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline"
)

// reloadTimeout leaves time to test the rules of thousands of indexes.
const reloadTimeout = 5 * time.Minute

func init() { register(newReloadCommand) }

func newReloadCommand() *cobra.Command {
	var patience time.Duration
	command := &cobra.Command{
		Use:   "reload",
		Short: "Have tailrace run read its configuration again",
		Long: `Have tailrace run read its configuration again, from the file, flags and variables that it was started with. SIGHUP does the same.

The new rules are tested first. If anything is refused, nothing changes, and the exit status is 2.
Copies go on in the background; tailrace wait returns when they are done.`,
		RunE: func(command *cobra.Command, _ []string) error {
			client, err := newAPIClient(command)
			if err != nil {
				return err
			}
			result, err := askForReload(command.Context(), client, patience)
			if err != nil {
				return explainReload(client, err)
			}
			if wantsJSON(command) {
				return printJSON(command, result)
			}
			text := "Nothing has changed.\n"
			if len(result.Changed) > 0 {
				text = "Reloaded " + printable(strings.Join(result.Changed, ", ")) + ".\n"
			}
			_, err = fmt.Fprint(command.OutOrStdout(), text)
			return err
		},
	}
	command.Flags().DurationVar(&patience, "patience", 30*time.Second, "how long to keep trying while tailrace run starts")
	addClientFlags(command)
	addJSONFlag(command)
	return command
}

func askForReload(ctx context.Context, client *apiClient, patience time.Duration) (result pipeline.Reloaded, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience+reloadTimeout)
	defer cancel()
	began := time.Now()
	isFinal := func(err error) bool {
		refused, answered := errors.AsType[*apiError](err)
		return !answered || refused.Status != http.StatusServiceUnavailable || time.Since(began) >= patience
	}
	err = pace.RetryUnlessFinal(ctx, func() error { return client.call(ctx, http.MethodPost, "/v1/reload", nil, &result) }, isFinal, func(error) {})
	return result, err
}

// explainReload gives a refused configuration its exit status. The command finds `run` through the same file, so it also
// allows for an edit that has hidden the address or the token.
func explainReload(client *apiClient, err error) error {
	refused, answered := errors.AsType[*apiError](err)
	switch {
	case errors.Is(err, errUnreachable):
		return fmt.Errorf("%w. If you have changed listen or tls in the file, that needs a restart", err)
	case !answered:
		return err
	case refused.Status == http.StatusBadRequest:
		return &config.Error{Err: err}
	case refused.Status == http.StatusUnauthorized && client.settings.NoToken != nil:
		return client.settings.NoToken
	}
	return err
}
