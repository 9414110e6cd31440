package main

import (
	"slices"

	"github.com/spf13/cobra"

	"tailrace/internal/pipeline"
)

func init() { register(newRunCommand) }

func newRunCommand() *cobra.Command {
	var role string
	command := &cobra.Command{
		Use:   "run",
		Short: "Copy what is missing, then keep the indexes equal to MySQL",
		Example: `  tailrace run --source mysql://user:password@db:3306/shop --target http://search:9200
  tailrace run --config tailrace.yaml`,
		RunE: func(command *cobra.Command, _ []string) error {
			if !slices.Contains([]pipeline.Role{pipeline.All, pipeline.Source, pipeline.Indexer}, pipeline.Role(role)) {
				return usagef("--role is all, source or indexer, not %q", role)
			}
			settings, err := loadConfig(command)
			if err != nil {
				return err
			}
			return pipeline.Run(command.Context(), pipeline.Options{
				Config: settings, Role: pipeline.Role(role), Version: currentBuild().Version, Logger: newLogger(command, settings.Log),
			})
		},
	}
	command.Flags().StringVar(&role, "role", string(pipeline.All), "all, source (reads MySQL and serves the broker) or indexer (writes for queue.url or queue.kafka)")
	addConfigFlags(command)
	return command
}
