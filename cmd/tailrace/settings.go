package main

import (
	"os"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
)

// addConfigFlags gives a command the flags that loadConfig reads. Define the command's own flags first.
func addConfigFlags(command *cobra.Command) { config.AddFlags(command.Flags()) }

// loadConfig reads the whole configuration from the flags, the variables and the file.
func loadConfig(command *cobra.Command) (*config.Config, error) {
	return config.Load(command.Flags(), os.LookupEnv)
}
