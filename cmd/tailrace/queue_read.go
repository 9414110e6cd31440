package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tailrace/queue"
)

const queueTimeForms = `"oldest", "now", an age such as 15m, "2026-01-31 08:00:00" in local time, or RFC 3339`

func parseQueueTime(flag, text string) (time.Time, error) {
	switch text {
	case "oldest":
		return time.Unix(0, 0), nil
	case "now":
		return time.Now(), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	return time.Time{}, usagef("%s needs %s", flag, queueTimeForms)
}

func formatMessages(messages []queue.Match) string {
	var text strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&text, "%s  %d:%d  %s  %s  %s\n", localTime(m.StoredAt, time.DateTime+".000"), m.Queue, m.Offset,
			printable(m.Tag), printable(string(m.Key)), printable(string(m.Body)))
	}
	return text.String()
}

type queueTail struct {
	request  queue.PullRequest
	since    string
	limit    int
	noFollow bool
}

func newQueueTailCommand() *cobra.Command {
	var tail queueTail
	command := &cobra.Command{
		Use:     "tail TOPIC",
		Short:   "Print a topic's messages as they arrive, without joining a group",
		Example: `  tailrace queue tail orders --since 10m --tags 'insert || delete'`,
		Args:    argumentCount(1, 1),
		RunE:    withBroker(tail.run),
	}
	flags := command.Flags()
	flags.StringVar(&tail.request.Filter.Tags, "tags", "", "only these `TAGS`, joined by ||")
	flags.StringVar(&tail.request.Filter.SQL, "sql", "", "only messages whose properties meet this SQL92 `CONDITION`")
	flags.IntSliceVar(&tail.request.Queues, "queue", nil, "only the queues with these `NUMBERS`")
	flags.StringVar(&tail.since, "since", "", "start at this `TIME` and not at the end: "+queueTimeForms)
	flags.IntVar(&tail.limit, "limit", 0, "stop after this `NUMBER` of messages")
	flags.BoolVar(&tail.noFollow, "no-follow", false, "stop at the end of the topic")
	return command
}

func (t *queueTail) run(command *cobra.Command, client *queue.Client, args []string) (err error) {
	if t.request.Topic = args[0]; t.since != "" {
		if t.request.Since, err = parseQueueTime("--since", t.since); err != nil {
			return err
		}
	}
	for t.request.Limit = t.limit; ; {
		result, err := client.Pull(command.Context(), t.request)
		if errors.Is(err, context.Canceled) {
			return nil // an interrupt is how a tail ends
		}
		if err == nil {
			err = printPulled(command, result)
		}
		if t.limit > 0 {
			t.request.Limit -= len(result.Messages)
		}
		if err != nil || t.limit > 0 && t.request.Limit == 0 || t.noFollow && result.Cursor == t.request.Cursor {
			return err
		}
		if t.request.Cursor = result.Cursor; !t.noFollow {
			t.request.Wait = 15 * time.Second
		}
	}
}

// printPulled prints a line for each message, as JSON if that was asked for.
func printPulled(command *cobra.Command, result queue.PullResult) error {
	if result.Missed > 0 {
		command.PrintErrf("%d messages were deleted before they could be shown.\n", result.Missed)
	}
	if !wantsJSON(command) {
		return reportQueue(command, nil, formatMessages(result.Messages))
	}
	for _, message := range result.Messages {
		if err := json.NewEncoder(command.OutOrStdout()).Encode(message); err != nil {
			return err
		}
	}
	return nil
}

func newQueueQueryCommand() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use:   "query TOPIC KEY",
		Short: "Print a key's messages, newest first; the status is 1 if there are none",
		Args:  argumentCount(2, 2),
		RunE: withBroker(func(command *cobra.Command, client *queue.Client, args []string) error {
			matches, err := client.Query(command.Context(), args[0], []byte(args[1]), limit)
			if err == nil {
				err = reportQueue(command, matches, formatMessages(matches))
			}
			if err == nil && len(matches) == 0 {
				command.PrintErrln("The log holds no message with that key.")
				return errNo
			}
			return err
		}),
	}
	command.Flags().IntVar(&limit, "limit", 64, "the most messages to print, up to 1000")
	return command
}
