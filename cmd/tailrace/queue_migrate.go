package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tailrace/internal/pace"
	"tailrace/lagmon/report"
	"tailrace/queue"
)

const (
	migratePoll = 200 * time.Millisecond
	// migrateRetryTime outlasts a restart, or the election of a standby.
	migrateRetryTime = 30 * time.Second
)

func newQueueMigrateCommand() *cobra.Command {
	var to, name string
	var all bool
	command := &cobra.Command{
		Use:   "migrate TOPIC... --to BROKERS",
		Short: "Move topics to a Kafka cluster, or back, while everything runs",
		Long: `Send a topic's new messages to another broker. The command returns once the topic's groups have consumed the old messages
and switched to the new broker.
A migration continues by itself, even after a crash. Running the command again only shows its progress.`,
		Example: `  tailrace queue migrate shop.orders --to k1:9092,k2:9092
  tailrace queue migrate shop.orders --to embedded`,
		Args: cobra.ArbitraryArgs,
		RunE: withBroker(func(command *cobra.Command, client *queue.Client, topics []string) error {
			destination, err := parseDestination(to, name)
			if err != nil {
				return err
			}
			if all == (len(topics) > 0) {
				return usagef("name the topics, or give --all")
			}
			if all {
				groups, err := client.Groups(command.Context())
				if err != nil {
					return err
				}
				for _, g := range groups {
					if !g.Outside && !slices.Contains(topics, g.Topic) {
						topics = append(topics, g.Topic)
					}
				}
			}
			moves, text := []queue.Move{}, ""
			for _, topic := range topics {
				move, err := followMove(command.Context(), client, topic, destination, newProgress(command.ErrOrStderr()))
				if err != nil {
					return err
				}
				moves, text = append(moves, move), text+fmt.Sprintf("The topic %q is in %s.\n", topic, destination)
			}
			return reportQueue(command, moves, text)
		}),
	}
	command.Flags().StringVar(&to, "to", "", "Kafka's `BROKERS` as host:port, with commas, or embedded")
	command.Flags().StringVar(&name, "name", "", "`PREFIX` of the topics' names in that cluster (default: queue.name)")
	command.Flags().BoolVar(&all, "all", false, "move every topic of the pipeline, one after another")
	return command
}

func parseDestination(to, name string) (queue.Destination, error) {
	destination := queue.Destination{Name: name}
	if to == "embedded" && name == "" {
		return destination, nil
	}
	for broker := range strings.SplitSeq(to, ",") {
		if host, port, err := net.SplitHostPort(strings.TrimSpace(broker)); err != nil || host == "" || port == "" {
			return destination, usagef("--to takes Kafka's brokers, such as k1:9092,k2:9092, or the word embedded, without --name")
		}
		destination.Brokers = append(destination.Brokers, strings.TrimSpace(broker))
	}
	return destination, nil
}

// followMove asks until the move is done. Once it has begun, it rides out a restart of the source.
func followMove(ctx context.Context, client *queue.Client, topic string, to queue.Destination, shown *progress) (queue.Move, error) {
	var first queue.Move
	var began, answeredAt, shownAt time.Time
	for {
		move, err := client.Move(ctx, topic, to)
		switch now := time.Now(); {
		case errors.Is(err, queue.ErrUnreachable) && now.Sub(answeredAt) < migrateRetryTime:
			shown.say("Waiting for the source: " + err.Error())
		case err != nil || move.Done:
			return move, err
		case began.IsZero():
			first, began, answeredAt, shownAt = move, now, now, now
		default:
			if answeredAt = now; now.Sub(shownAt) >= progressLineEvery {
				shownAt = now
				shown.say(describeMove(move, float64(first.Remaining-move.Remaining)/now.Sub(began).Seconds()))
			}
		}
		if err := pace.Sleep(ctx, migratePoll); err != nil {
			return move, err
		}
	}
}

func describeMove(move queue.Move, rate float64) string {
	text := fmt.Sprintf("%s: %s messages are left in the old broker", move.Topic, humanize.Comma(move.Remaining))
	if rate <= 0 {
		return text + ", and none is being consumed; see `tailrace status`"
	}
	return fmt.Sprintf("%s, %s a second, %s left", text, humanize.Comma(int64(rate+0.5)), report.Span(float64(move.Remaining)/rate))
}
