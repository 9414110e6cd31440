package main

import (
	"github.com/spf13/cobra"

	"tailrace/internal/config"
)

func init() { register(newSchemaCommand) }

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the configuration file",
		Long: `Print a JSON Schema of the configuration file. With it, an editor completes keys and marks mistakes.
Save it beside the file, and start the file with this line:

  ` + schemaLine,
		Example: "  tailrace schema > " + schemaFile,
		RunE:    func(command *cobra.Command, _ []string) error { return printJSON(command, config.Schema()) },
	}
}

const (
	schemaFile = "tailrace.schema.json"
	// schemaLine points an editor to the schema. The path starts from the configuration's directory.
	schemaLine = "# yaml-language-server: $schema=./" + schemaFile
	// schemaHeader starts a file that init writes.
	schemaHeader = schemaLine + "\n# To write that schema, also after an upgrade: tailrace schema > " + schemaFile + "\n"
)
