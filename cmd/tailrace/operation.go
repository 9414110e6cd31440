package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"tailrace/internal/pace"
	"tailrace/internal/pipeline"
)

// operationCommand completes a command that asks `run` for long work, and follows it to its end.
// describe gives the text for an outcome, and whether the answer is yes.
func operationCommand(command *cobra.Command, request *pipeline.Operation, describe func(*pipeline.Outcome) (string, bool)) *cobra.Command {
	var patience time.Duration
	command.Flags().DurationVar(&patience, "patience", 30*time.Second, "how long to keep trying while tailrace run starts or restarts")
	addClientFlags(command)
	addJSONFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 0 {
			request.Index = args[0]
		}
		request.ID = rand.Text()
		if err := request.Validate(command.Name()); err != nil {
			return usageError{err}
		}
		outcomes, err := followOperation(command, *request, patience)
		if err != nil {
			return err
		}
		text, answer := "", error(nil)
		for _, outcome := range outcomes {
			lines, yes := describe(outcome)
			if text += lines; !yes {
				answer = errNo
			}
		}
		switch {
		case !wantsJSON(command):
			_, err = io.WriteString(command.OutOrStdout(), text)
		case command.Name() == "verify":
			err = printJSON(command, outcomes)
		default:
			err = printJSON(command, outcomes[0])
		}
		if err != nil {
			return err
		}
		return answer
	}
	return command
}

// followOperation asks again when `run` has gone away. The request's id keeps the work from being started twice.
func followOperation(command *cobra.Command, request pipeline.Operation, patience time.Duration) ([]*pipeline.Outcome, error) {
	client, err := newAPIClient(command)
	if err != nil {
		return nil, err
	}
	ctx, shown := command.Context(), newProgress(command.ErrOrStderr())
	defer shown.clear()
	var backoff pace.Backoff
	for heardAt := time.Now(); ; {
		outcomes, heard, finished := []*pipeline.Outcome{}, false, false
		err := client.stream(ctx, http.MethodPost, "/v1/"+command.Name(), request, func(line json.RawMessage) error {
			var update pipeline.Update
			if json.Unmarshal(line, &update) != nil || update.Index == "" && !update.Finished {
				return fmt.Errorf("the reply from %s is not Tailrace's; check --url", client.settings.URL)
			}
			if heard, finished = true, update.Finished; update.Outcome != nil {
				outcomes = append(outcomes, update.Outcome)
			} else if !finished {
				shown.show(update, time.Now())
			}
			return nil
		})
		if finished && (len(outcomes) > 0 || request.Index == "") {
			return outcomes, nil
		} else if err == nil {
			err = fmt.Errorf("%w at %s: its reply was cut off", errUnreachable, client.settings.URL)
		}
		if heard {
			heardAt = time.Now()
			backoff.Reset()
		}
		refused, answered := errors.AsType[*apiError](err)
		away := errors.Is(err, errUnreachable) || answered && slices.Contains([]int{http.StatusServiceUnavailable, http.StatusBadGateway}, refused.Status)
		if answered && refused.Status == http.StatusNotFound && json.Valid(refused.Body) {
			return nil, usageError{err}
		} else if !away || time.Since(heardAt) >= patience {
			return nil, err
		}
		if time.Since(heardAt) >= progressLineEvery {
			shown.say("waiting: " + err.Error())
		}
		if err := backoff.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// remarksOn gives the lines on what an index still lacks after a copy, and on what a comparison has left out.
func remarksOn(outcome *pipeline.Outcome, commandName string) (text string) {
	if outcome.HeldReason != "" {
		text += printable(outcome.HeldReason) + "\n"
	} else if outcome.HeldRemovals > 0 {
		text += fmt.Sprintf("The removal of %d documents is held for your confirmation, because that is most of the index. If MySQL's address and tables are right, run: tailrace %s %s --allow-deletes\n",
			outcome.HeldRemovals, commandName, printable(outcome.Index))
	}
	if tenants := outcome.Tenants; tenants.LeaveOutRows() {
		text += fmt.Sprintf("Tenants that wait, and were left out: %d; see `tailrace status`.\n", tenants.WaitingCount)
	}
	if outcome.Report != nil && outcome.HiddenFields {
		text += "The index's mapping leaves fields out of _source, and those were not compared.\n"
	}
	if outcome.Parked > 0 {
		text += fmt.Sprintf("Parked documents: %d; see `tailrace parked list`.\n", outcome.Parked)
	}
	return text
}
