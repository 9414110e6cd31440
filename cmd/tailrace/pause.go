package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

var pausableStages = []string{"read", "commit", "dispatch", "pull", "index", "copy"}

func init() {
	register(func() *cobra.Command {
		return newStageCommand("pause", "Pause a stage, for maintenance or to test an alert",
			"Paused the %s stage. Search falls behind until `tailrace resume %[1]s`.\n")
	})
	register(func() *cobra.Command {
		return newStageCommand("resume", "Resume a paused stage", "Resumed the %s stage.\n")
	})
}

func newStageCommand(verb, short, outcome string) *cobra.Command {
	stages := strings.Join(pausableStages, ", ")
	command := &cobra.Command{
		Use:       verb + " STAGE",
		Short:     short,
		Long:      short + ".\nSTAGE is one of " + stages + ". Pausing copy holds table copies and the changes that affect many documents,\nwhile other live changes still flow.",
		ValidArgs: pausableStages,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(pausableStages, args[0]) {
				return usagef("%s takes the name of one stage: %s", verb, stages)
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			client, err := newAPIClient(command)
			if err != nil {
				return err
			}
			var reply map[string]string
			if err := client.call(command.Context(), http.MethodPost, "/v1/"+verb+"/"+args[0], nil, &reply); err != nil {
				return err
			}
			if wantsJSON(command) {
				return printJSON(command, reply)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), outcome, args[0])
			return err
		},
	}
	addClientFlags(command)
	addJSONFlag(command)
	return command
}
