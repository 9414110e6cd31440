package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"tailrace/lagmon/report"
)

func init() { register(newTraceCommand) }

func newTraceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trace INDEX ID",
		Short: "Compare a document with MySQL, and show which stages its recent changes have passed",
		Args:  argumentCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			client, err := newAPIClient(command)
			if err != nil {
				return err
			}
			query := url.Values{"index": {args[0]}, "id": {args[1]}}
			var trace report.Trace
			if err := client.call(command.Context(), http.MethodGet, "/v1/trace?"+query.Encode(), nil, &trace); err != nil {
				return err
			}
			if wantsJSON(command) {
				return printJSON(command, trace)
			}
			_, err = io.WriteString(command.OutOrStdout(), formatTrace(&trace))
			return err
		},
	}
	addClientFlags(command)
	addJSONFlag(command)
	return command
}

func formatTrace(trace *report.Trace) string {
	text := printable(trace.Index+"/"+trace.ID) + "\n"
	if trace.Summary != "" {
		text += printable(trace.Summary) + "\n"
	}
	if trace.Parked != "" {
		text += "Parked: " + printable(trace.Parked) + "\n"
	}
	if len(trace.Changes) == 0 {
		return text + "The queue holds no change of this document.\n"
	}
	for _, change := range trace.Changes {
		text += "\n" + printable(fmt.Sprintf("%s, version %d (%s, queue %d, offset %d)",
			change.Op, change.Version, change.Topic, change.Queue, change.Offset)) + "\n"
		var rows [][]string
		if !change.CommittedAt.IsZero() {
			rows = append(rows, []string{"", "MySQL", localTime(change.CommittedAt, time.DateTime+".000") + " (its own clock)"})
		}
		for _, passage := range change.Stages {
			when := localTime(passage.By, time.DateTime+".000")
			switch {
			case passage.Hidden:
				when = "hidden"
			case !passage.Passed && change.Outcome == report.Rejected:
				when = "no"
			case !passage.Passed:
				when = "not yet"
			case passage.By.IsZero():
				when = "passed"
			}
			rows = append(rows, []string{"", passage.Name, when})
		}
		text += alignRows(rows) + "  " + printable(change.Summary) + "\n"
	}
	return text
}

func localTime(at time.Time, layout string) string {
	if at.IsZero() {
		return "-"
	}
	return at.Local().Format(layout)
}
