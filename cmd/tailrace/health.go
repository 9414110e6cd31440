package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
)

func init() { register(newHealthCommand) }

func newHealthCommand() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if tailrace run answers",
		Long: `Exit 0 if tailrace run answers, for a container's health check. It needs no token.
An outage of MySQL or of the search engine does not fail it, because restarting Tailrace would not help. Use tailrace status for those.`,
		RunE: func(command *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return usagef("--timeout must be above 0")
			}
			client, err := newAPIClient(command)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			if err := client.call(ctx, http.MethodGet, "/healthz", nil, nil); err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), "ok")
			return err
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to wait for the answer")
	addClientFlags(command)
	usesSettings(command, config.FileKey, "url", "ca")
	return command
}
