package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
	"tailrace/queue"
)

func init() { register(newQueueCommand) }

func newQueueCommand() *cobra.Command {
	command := &cobra.Command{Use: "queue", Short: "Inspect the broker and manage its topics and groups"}
	command.AddCommand(newQueueTopicsCommand(), newQueueGroupsCommand(), newQueueTailCommand(), newQueueQueryCommand(),
		newQueueResetCommand(), newQueueDeleteGroupCommand(), newQueueGrowCommand(), newQueueMigrateCommand())
	addClientFlags(command)
	addJSONFlag(command)
	return command
}

// withBroker runs a command with a client of the broker in `tailrace run`.
func withBroker(run func(*cobra.Command, *queue.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		settings, err := config.LoadClient(command.Flags(), os.LookupEnv)
		if err != nil {
			return err
		}
		client, err := queue.DialWith(settings.URL.String(), queue.Credentials{Token: settings.Token.Get, TLS: settings.TLS.Get, Setting: settings.Token.String()})
		if err != nil {
			return err
		}
		defer client.Close()
		switch err = run(command, client, args); {
		case errors.Is(err, queue.ErrInvalid):
			return usagef("%v", err)
		case errors.Is(err, queue.ErrNotFound):
			return fmt.Errorf("%w; `tailrace queue topics` and `tailrace queue groups` list the existing ones", err)
		case errors.Is(err, queue.ErrUnreachable):
			return fmt.Errorf("%w; start `tailrace run`, or give its address with --url", err)
		}
		return err
	}
}

// reportQueue prints a value as JSON if that was asked for, and otherwise the text.
func reportQueue(command *cobra.Command, value any, text string) error {
	if wantsJSON(command) {
		return printJSON(command, value)
	}
	_, err := io.WriteString(command.OutOrStdout(), text)
	return err
}

// keepNamed keeps the items that have the name in args, if one is given.
func keepNamed[T any](items []T, kind string, args []string, name func(T) string) ([]T, error) {
	if len(args) == 0 {
		return items, nil
	}
	if items = slices.DeleteFunc(items, func(item T) bool { return name(item) != args[0] }); len(items) == 0 {
		return nil, fmt.Errorf("%s %q: %w", kind, args[0], queue.ErrNotFound)
	}
	return items, nil
}

func tableRow(cells ...any) []string {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if row[i] = fmt.Sprint(cell); row[i] == "" {
			row[i] = "-"
		}
	}
	return row
}

func newQueueTopicsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "topics [TOPIC]",
		Short: "Show each queue's offsets and last write, including messages that are not dispatched yet",
		Args:  argumentCount(0, 1),
		RunE: withBroker(func(command *cobra.Command, client *queue.Client, args []string) error {
			topics, err := client.Topics(command.Context())
			if err == nil {
				topics, err = keepNamed(topics, "topic", args, func(t queue.TopicStatus) string { return t.Topic })
			}
			if err != nil {
				return err
			}
			rows := [][]string{{"TOPIC", "QUEUE", "OLDEST", "NEXT", "UNDISPATCHED", "LAST WRITE"}}
			for _, topic := range topics {
				for number, q := range topic.Queues {
					rows = append(rows, tableRow(topic.Topic, number, q.Oldest, q.Appended, q.Appended-q.Dispatched, localTime(q.LastWrite, time.DateTime)))
				}
			}
			return reportQueue(command, topics, alignRows(rows))
		}),
	}
}

func findGroups(command *cobra.Command, client *queue.Client, args []string) ([]queue.GroupStatus, error) {
	groups, err := client.Groups(command.Context())
	if err != nil {
		return nil, err
	}
	return keepNamed(groups, "group", args, func(g queue.GroupStatus) string { return g.Group })
}

func newQueueGroupsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "groups [GROUP]",
		Short: "Show each group's backlog, messages in flight and consumers; for one group, each queue too",
		Args:  argumentCount(0, 1),
		RunE: withBroker(func(command *cobra.Command, client *queue.Client, args []string) error {
			groups, err := findGroups(command, client, args)
			if err != nil {
				return err
			}
			text := formatGroups(groups)
			if len(args) > 0 {
				text += "\n" + formatGroupQueues(groups)
			}
			return reportQueue(command, groups, text)
		}),
	}
}

func formatGroups(groups []queue.GroupStatus) string {
	rows := [][]string{{"GROUP", "TOPIC", "MODE", "BACKLOG", "IN FLIGHT", "OWNERS", "NOTES"}}
	for _, g := range groups {
		var owners []string
		for _, consumer := range g.Consumers {
			if len(consumer.Queues) > 0 {
				consumer.Name += fmt.Sprint(" ", consumer.Queues)
			}
			if !slices.Contains(g.Idle, consumer.Name) {
				owners = append(owners, consumer.Name)
			}
		}
		rows = append(rows, tableRow(g.Group, g.Topic, g.Mode, g.Backlog, g.InFlight, strings.Join(owners, ", "), strings.Join(groupNotes(g), "; ")))
	}
	return alignRows(rows)
}

func groupNotes(g queue.GroupStatus) (notes []string) {
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(g.Outside, "outside")
	note(g.Expired, "expired: reset or delete it")
	note(len(g.Consumers) == 0, "no consumer")
	note(len(g.Consumers) > 0 && len(g.Unowned) > 0, fmt.Sprint("no owner for ", g.Unowned))
	note(len(g.Idle) > 0, "no queue for "+strings.Join(g.Idle, ", "))
	note(g.Filter != "", "filter: "+g.Filter)
	return notes
}

func formatGroupQueues(groups []queue.GroupStatus) string {
	rows := [][]string{{"TOPIC", "QUEUE", "APPENDED", "DISPATCHED", "PULLED", "FINISHED", "OWNER"}}
	for _, g := range groups {
		for number, q := range g.Queues {
			rows = append(rows, tableRow(g.Topic, number, q.Appended, q.Dispatched, q.Pulled, q.Finished, q.Owner))
		}
	}
	return alignRows(rows)
}

// guardPipeline refuses, without --force, to touch a group that keeps an index equal to MySQL.
func guardPipeline(command *cobra.Command, groups []queue.GroupStatus) error {
	if forced, _ := command.Flags().GetBool("force"); forced || !slices.ContainsFunc(groups, func(g queue.GroupStatus) bool { return !g.Outside }) {
		return nil
	}
	return fmt.Errorf("group %q belongs to the pipeline, and its index could miss changes or show old rows; "+
		"use `tailrace resync` to repair an index, or add --force", groups[0].Group)
}

func addForceFlag(command *cobra.Command) *cobra.Command {
	command.Flags().Bool("force", false, "allow it for a group of the pipeline itself")
	return command
}

func newQueueResetCommand() *cobra.Command {
	var to string
	command := &cobra.Command{
		Use:   "reset GROUP [TOPIC] --to TIME",
		Short: "Move a group to the first messages stored at or after a time",
		Args:  argumentCount(1, 2),
		RunE: withBroker(func(command *cobra.Command, client *queue.Client, args []string) error {
			at, err := parseQueueTime("--to", to)
			if err != nil {
				return err
			}
			groups, err := findGroups(command, client, args)
			if err == nil {
				groups, err = keepNamed(groups, "this group's topic", args[1:], func(g queue.GroupStatus) string { return g.Topic })
			}
			if err == nil {
				err = guardPipeline(command, groups)
			}
			if err != nil {
				return err
			}
			offsets, rows := map[string][]int64{}, [][]string{{"TOPIC", "QUEUE", "WAS", "NOW"}}
			for _, g := range groups {
				if offsets[g.Topic], err = client.Reset(command.Context(), g.Group, g.Topic, at); err != nil {
					return err
				}
				for number, before := range g.Queues {
					rows = append(rows, tableRow(g.Topic, number, before.Finished, offsets[g.Topic][number]))
				}
			}
			return reportQueue(command, offsets, alignRows(rows))
		}),
	}
	command.Flags().StringVar(&to, "to", "", "the `TIME`: "+queueTimeForms)
	return addForceFlag(command)
}

func newQueueDeleteGroupCommand() *cobra.Command {
	return addForceFlag(&cobra.Command{
		Use:   "delete-group GROUP",
		Short: "Delete a group, so that the log no longer keeps messages for it",
		Args:  argumentCount(1, 1),
		RunE: withBroker(func(command *cobra.Command, client *queue.Client, args []string) error {
			groups, err := findGroups(command, client, args)
			if err == nil {
				err = guardPipeline(command, groups)
			}
			if err == nil {
				err = client.DeleteGroup(command.Context(), args[0])
			}
			if err != nil {
				return err
			}
			return reportQueue(command, map[string]string{"deleted": args[0]}, fmt.Sprintf("Deleted the group %q.\n", args[0]))
		}),
	})
}

func newQueueGrowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "grow TOPIC QUEUES",
		Short: "Raise a topic's number of queues while it runs, keeping order per key",
		Args:  argumentCount(2, 2),
		RunE: withBroker(func(command *cobra.Command, client *queue.Client, args []string) error {
			queues, err := strconv.Atoi(args[1])
			if err != nil {
				return usagef("QUEUES must be a number")
			}
			if err := client.Grow(command.Context(), args[0], queues); err != nil {
				return err
			}
			return reportQueue(command, map[string]any{"topic": args[0], "queues": queues},
				fmt.Sprintf("The topic %q has %d queues. Each group uses them once it has finished its present backlog.\n", args[0], queues))
		}),
	}
}
