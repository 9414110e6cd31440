package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tailrace/internal/config"
	"tailrace/internal/forecast"
	"tailrace/internal/pipeline"
)

func init() { register(newPlanCommand) }

func newPlanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "Say what the configuration would do to each index, and change nothing",
		Long: `Compare the configuration with what runs. Say what a reload or a restart would do to each index, why, and for how
many rows, and name the changed settings that need a restart. It changes nothing, and exits 1 if a rule cannot be used.

It connects to MySQL and to the search engine by itself, so give it the flags and variables of tailrace run.
If nothing runs, it compares the configuration with what each index records of its rule.`,
		Example: `  tailrace plan
  tailrace plan --config next.yaml --url http://127.0.0.1:8470`,
		RunE: runPlan,
	}
	addJSONFlag(command)
	config.AddClientFlags(command.Flags())
	addConfigFlags(command)
	usesSettings(command, append([]string{"url", "ca", "token", "token_file"}, serverKeys...)...)
	return command
}

func runPlan(command *cobra.Command, _ []string) error {
	settings, err := loadConfig(command)
	if err != nil {
		return err
	}
	running, whyNot, err := askForBaseline(command)
	if err != nil {
		return err
	}
	plan, err := pipeline.Plan(command.Context(), settings, running)
	if err != nil {
		return err
	}
	plan.Note = strings.TrimSpace(whyNot + " " + plan.Note)
	if wantsJSON(command) {
		err = printJSON(command, plan)
	} else {
		_, err = fmt.Fprint(command.OutOrStdout(), formatPlan(plan))
	}
	if err == nil && slices.ContainsFunc(plan.Indexes, func(step forecast.Step) bool { return step.Problem }) {
		return errNo
	}
	return err
}

// askForBaseline gives what the running process has. If there is none to ask, whyNot says so in a sentence.
func askForBaseline(command *cobra.Command) (running *pipeline.Baseline, whyNot string, err error) {
	client, err := newAPIClient(command)
	if err != nil {
		return nil, "", err
	}
	err = client.call(command.Context(), http.MethodGet, pipeline.BaselinePath, nil, &running)
	refusal, _ := errors.AsType[*apiError](err)
	named := command.Flag("url").Changed || os.Getenv("TAILRACE_URL") != ""
	switch {
	case errors.Is(err, errUnreachable) && !named:
		return nil, fmt.Sprintf("No Tailrace runs at %s; if it runs elsewhere, give --url.", client.settings.URL), nil
	case refusal != nil && refusal.Status == http.StatusNotFound:
		return nil, fmt.Sprintf("What answers at %s cannot tell what it runs; it may be an earlier release.", client.settings.URL), nil
	}
	return running, "", err
}

func formatPlan(plan forecast.Plan) string {
	var text strings.Builder
	if plan.Note != "" {
		text.WriteString(printable(plan.Note) + "\n\n")
	}
	table := [][]string{{"INDEX", "ACTION", "ROWS", "REASON"}}
	for _, step := range plan.Indexes {
		rows := "-"
		if step.Action.Reads() {
			rows = humanize.Comma(step.Rows)
		}
		table = append(table, []string{step.Index, string(step.Action), rows, step.Reason})
	}
	text.WriteString(alignRows(table))
	if len(plan.Restart) > 0 {
		text.WriteString("\nThese settings have changed, and need a restart: " + printable(strings.Join(plan.Restart, ", ")) + ".\n")
	}
	return text.String()
}
