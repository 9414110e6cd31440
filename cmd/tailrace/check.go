package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/pipeline"
)

func init() {
	register(newCheckCommand)
	register(newPreviewCommand)
}

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Test the servers and the rules, and say how to fix each problem",
		Long: `Test MySQL's settings and grants, each rule, and the search engine with its privileges. For an index that another
program wrote, say what adopting it would change. It writes nothing, needs no running Tailrace, and exits 1 on a problem.

With --offline it tests only the file, and parses its SQL. That needs no server, no secret file and no variable.`,
		RunE: runCheck,
	}
	command.Flags().Bool("offline", false, "test only the file and its SQL, without servers or secrets")
	addJSONFlag(command)
	addConfigFlags(command)
	usesSettings(command, append([]string{"queue.kafka", "queue.name"}, serverKeys...)...)
	return command
}

// gatherFindings makes the checks that the flags ask for.
func gatherFindings(command *cobra.Command, tell func([]finding.Finding)) error {
	if offline, _ := command.Flags().GetBool("offline"); offline {
		settings, err := config.LoadOffline(command.Flags(), os.LookupEnv)
		if err == nil {
			tell(pipeline.CheckOffline(settings))
		}
		return err
	}
	settings, err := loadConfig(command)
	if err != nil {
		return err
	}
	return pipeline.Check(command.Context(), settings, tell)
}

func runCheck(command *cobra.Command, _ []string) error {
	var all []finding.Finding
	err := gatherFindings(command, func(findings []finding.Finding) {
		for _, found := range findings {
			if !wantsJSON(command) {
				_, _ = fmt.Fprint(command.OutOrStdout(), formatFinding(found, len(all) == 0 || all[len(all)-1].Subject != found.Subject)) // the summary reports a closed pipe
			}
			all = append(all, found)
		}
	})
	if err != nil {
		return err
	}
	problems, warnings := finding.Count(all, finding.Problem), finding.Count(all, finding.Warning)
	if wantsJSON(command) {
		err = printJSON(command, map[string]any{"ok": problems == 0, "problems": problems, "warnings": warnings, "findings": all})
	} else {
		_, err = fmt.Fprintf(command.OutOrStdout(), "\nProblems: %d. Warnings: %d.\n", problems, warnings)
	}
	if err == nil && problems > 0 {
		return errNo
	}
	return err
}

func formatFinding(found finding.Finding, withSubject bool) (text string) {
	if withSubject {
		text = printable(found.Subject) + "\n"
	}
	text += fmt.Sprintf("  %-7s  %s\n", found.Level, printable(found.Text))
	if found.Fix != "" {
		text += "           To fix it: " + printable(found.Fix) + "\n"
	}
	return text
}

func newPreviewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "preview INDEX ID",
		Short: "Show one document without writing it",
		Long:  "Build one document from MySQL as it is now, and print it as JSON. It writes nothing, and needs no running Tailrace.",
		Example: `  tailrace preview products 42
  tailrace preview order_lines 1007:3
  tailrace preview accounts -- -5`,
		Args: argumentCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			settings, err := loadConfig(command)
			if err != nil {
				return err
			}
			document, err := pipeline.Preview(command.Context(), settings, args[0], args[1])
			if err != nil {
				return err
			}
			return printJSON(command, json.RawMessage(document))
		},
	}
	addJSONFlag(command)
	command.Flag("json").Hidden = true // the output is JSON either way
	addConfigFlags(command)
	usesSettings(command, serverKeys...)
	return command
}
