package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tailrace/lagmon"
)

func init() { register(newParkedCommand) }

func newParkedCommand() *cobra.Command {
	command := &cobra.Command{Use: "parked", Short: "List or retry the documents that could not be built or written"}
	command.AddCommand(newParkedListCommand(), newParkedRetryCommand())
	addClientFlags(command)
	addJSONFlag(command)
	return command
}

func newParkedListCommand() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use:   "list [INDEX]",
		Short: "List each parked document with its reason",
		Args:  argumentCount(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if limit < 1 {
				return usagef("--limit must be above 0")
			}
			client, err := newAPIClient(command)
			if err != nil {
				return err
			}
			query := url.Values{"limit": {strconv.Itoa(limit)}, "index": args}
			var parked []lagmon.ParkedDocument
			if err := client.call(command.Context(), http.MethodGet, "/v1/parked?"+query.Encode(), nil, &parked); err != nil {
				return err
			}
			if len(parked) == limit {
				command.PrintErrf("These are the first %d; --limit shows more.\n", limit)
			}
			if wantsJSON(command) {
				return printJSON(command, parked)
			}
			_, err = io.WriteString(command.OutOrStdout(), formatParked(parked))
			return err
		},
	}
	command.Flags().IntVar(&limit, "limit", 10_000, "the most documents to list")
	return command
}

func formatParked(parked []lagmon.ParkedDocument) string {
	if len(parked) == 0 {
		return "No documents are parked.\n"
	}
	rows := [][]string{{"INDEX", "ID", "SINCE", "REASON"}}
	for _, document := range parked {
		rows = append(rows, []string{document.Index, document.ID, localTime(document.At, time.DateTime), document.Reason})
	}
	return alignRows(rows)
}

func newParkedRetryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retry [INDEX [ID...]]",
		Short: "Read parked documents from MySQL again and retry them",
		Args:  cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			client, err := newAPIClient(command)
			if err != nil {
				return err
			}
			request := map[string]any{}
			if len(args) > 0 {
				request["index"], request["ids"] = args[0], args[1:]
			}
			var reply map[string]int
			if err := client.call(command.Context(), http.MethodPost, "/v1/parked/retry", request, &reply); err != nil {
				return err
			}
			if wantsJSON(command) {
				return printJSON(command, reply)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(),
				"Documents sent again: %d. Run `tailrace wait --strict` to see whether they are accepted.\n", reply["retried"])
			return err
		},
	}
}
