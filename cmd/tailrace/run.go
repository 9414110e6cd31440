package main

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"tailrace/internal/pipeline"
)

func init() { register(newRunCommand) }

func newRunCommand() *cobra.Command {
	var role string
	var stay bool
	command := &cobra.Command{
		Use:   "run",
		Short: "Create and fill the indexes, then keep them equal to MySQL",
		Example: `  tailrace run --source mysql://user:password@db:3306/shop --target http://search:9200
  tailrace run --config tailrace.yaml`,
		RunE: func(command *cobra.Command, _ []string) error {
			if !slices.Contains([]pipeline.Role{pipeline.All, pipeline.Source, pipeline.Indexer}, pipeline.Role(role)) {
				return usagef("--role is all, source or indexer, not %q", role)
			}
			// It is never undone, or a SIGHUP during the shutdown would cut that short.
			reloads := make(chan os.Signal, 1)
			signal.Notify(reloads, syscall.SIGHUP)
			if !stay {
				return runPipeline(command, pipeline.Role(role), reloads)
			}
			keepTrying(command.Context(), command.ErrOrStderr(), func() error { return runPipeline(command, pipeline.Role(role), reloads) })
			return nil
		},
	}
	command.Flags().StringVar(&role, "role", string(pipeline.All), "all, source (reads MySQL and serves the broker) or indexer (consumes from queue.url or queue.kafka)")
	command.Flags().BoolVar(&stay, "keep-trying", false, "start again after any failure instead of exiting, for a container in MySQL's pod")
	command.Flags().Bool("auto-reload", false, "reload the configuration whenever its file changes, as a mounted ConfigMap does")
	addConfigFlags(command)
	usesSettings(command, everyKey)
	return command
}

func runPipeline(command *cobra.Command, role pipeline.Role, reloads <-chan os.Signal) error {
	settings, err := loadConfig(command)
	if err != nil {
		return err
	}
	autoReload, _ := command.Flags().GetBool("auto-reload")
	logger, setLogLevel := newLogger(command, settings.Log)
	return pipeline.Run(command.Context(), pipeline.Options{
		Config: settings, Role: role, Version: currentBuild().Version, Logger: logger, Reloads: reloads, SetLogLevel: setLogLevel,
		AutoReload: autoReload,
	})
}
