package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/proposal"
)

func init() { register(newInitCommand) }

func newInitCommand() *cobra.Command {
	var force, toStdout bool
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a configuration from a live database",
		Long: `Read a database's tables and write a commented configuration that runs as it is: an index for each table, with embeds
proposed from foreign keys or guessed from the names of columns, and without the columns that look like secrets.
Passwords are written as variables. Beside the file it writes ` + schemaFile + `, with which an editor completes it.
Any other setting that you give with a flag of tailrace run is written into the file too.
If you name a search engine, it is tested as by tailrace check, and the file is written either way.`,
		Example: "  tailrace init --source mysql://tailrace:secret@db:3306/shop --target http://search:9200",
		RunE: func(command *cobra.Command, _ []string) error {
			path, _ := command.Flags().GetString("config")
			path = cmp.Or(path, os.Getenv("TAILRACE_CONFIG"), config.DefaultFile)
			if _, err := os.Lstat(path); err == nil && !force && !toStdout {
				return errFileExists(path)
			}
			given := config.Given(command.Flags(), os.LookupEnv)
			if given["source.url"] == "" && given["source.socket"] == "" {
				return usagef("name the database, as in --source mysql://user:password@host:3306/shop")
			}
			file, err := proposal.Write(command.Context(), given)
			if err != nil {
				return err
			}
			report := command.OutOrStdout()
			if toStdout {
				_, err = fmt.Fprint(report, schemaHeader+file.Text)
				report = command.ErrOrStderr()
			} else if err = saveWithSchema(path, schemaHeader+file.Text, force); err == nil {
				_, err = fmt.Fprintf(report, "Wrote %s. Indexes in it: %d.\nWrote %s beside it, for your editor.\n", path, file.Indexes, schemaFile)
			}
			if err == nil && len(file.Variables) > 0 {
				_, err = fmt.Fprintf(report, "Secrets are not written to the file. Export %s before `tailrace check` and `tailrace run`.\n", strings.Join(file.Variables, " and "))
			}
			return errors.Join(err, warnOfTarget(command.ErrOrStderr(), file.Target))
		},
	}
	command.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	command.Flags().BoolVar(&toStdout, "stdout", false, "print the configuration, and write no file")
	addConfigFlags(command)
	usesSettings(command, serverKeys...)
	return command
}

// warnOfTarget prints the search engine's problems. They do not fail the command, since its file is right for the database.
func warnOfTarget(out io.Writer, findings []finding.Finding) error {
	var text string
	for _, found := range findings {
		if found.Level == finding.Problem {
			text += formatFinding(found, false)
		}
	}
	if text == "" {
		return nil
	}
	_, err := fmt.Fprint(out, "The search engine cannot be used yet:\n"+text)
	return err
}

func errFileExists(path string) error {
	return fmt.Errorf("%s exists: name another file with --config, or replace it with --force", path)
}

// saveWithSchema writes a configuration, and beside it the schema that its first line names.
func saveWithSchema(path, text string, replace bool) error {
	if err := saveNew(path, text, replace); err != nil {
		return err
	}
	schema, err := json.MarshalIndent(config.Schema(), "", "  ")
	if err != nil {
		return err
	}
	return saveNew(filepath.Join(filepath.Dir(path), schemaFile), string(schema)+"\n", true)
}

// saveNew writes a file whole or not at all.
func saveNew(path, text string, replace bool) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".tailrace-init-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // gone already, if all went well
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Chmod(0o644), draft.Close()); err != nil {
		return err
	}
	if _, err := os.Lstat(path); !replace && !errors.Is(err, fs.ErrNotExist) { // it appeared meanwhile
		return errFileExists(path)
	}
	return os.Rename(draft.Name(), path)
}
