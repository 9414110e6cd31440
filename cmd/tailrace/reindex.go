package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"tailrace/internal/pipeline"
)

const allowDeletesUsage = "remove documents even if they are most of the index"

func init() {
	register(newResyncCommand)
	register(newReindexCommand)
}

func newResyncCommand() *cobra.Command {
	var request pipeline.Operation
	command := &cobra.Command{
		Use:   "resync INDEX",
		Short: "Copy an index's tables again, in place",
		Long: `Copy an index's tables again, in place, and remove the documents that have no row. Search and live changes go on.
It returns when the copy is searchable, and exits 1 if a large removal is held for your confirmation.
The copy goes on if this command is stopped.`,
		Args: argumentCount(1, 1),
	}
	command.Flags().BoolVar(&request.AllowDeletes, "allow-deletes", false, allowDeletesUsage)
	command.Flags().StringVar(&request.Database, "database", "", "copy only this database of a pattern")
	command.Flags().BoolVar(&request.TakeOver, "take-over", false, "take the index over from the pipeline of another server or database, which then stops writing to it")
	return operationCommand(command, &request, func(outcome *pipeline.Outcome) (string, bool) {
		return printable(outcome.Index) + " has been copied again.\n" + remarksOn(outcome, "resync"), outcome.HeldRemovals == 0
	})
}

func newReindexCommand() *cobra.Command {
	var request pipeline.Operation
	command := &cobra.Command{
		Use:   "reindex INDEX",
		Short: "Build a new index beside the live one, and move the alias",
		Long: `Build a new index while the live one is still searched and written, compare it with MySQL, and move the alias in one step.
The previous index is kept so that you can roll back. The work goes on if this command is stopped, and through a restart of tailrace run.`,
		Args: argumentCount(1, 1),
	}
	command.Flags().BoolVar(&request.Rollback, "rollback", false, "cancel a running reindex; if there is none, bring the previous index up to date and return to it")
	command.Flags().BoolVar(&request.Prune, "prune", false, "only delete the previous indexes")
	command.Flags().BoolVar(&request.AllowDeletes, "allow-deletes", false, "move the alias even if the new index has under half of the documents")
	return operationCommand(command, &request, func(outcome *pipeline.Outcome) (string, bool) {
		name := printable(outcome.Index)
		switch {
		case request.Prune && len(outcome.Deleted) == 0:
			return name + " has no previous index.\n", true
		case request.Prune:
			return "Deleted " + printable(strings.Join(outcome.Deleted, ", ")) + ".\n", true
		}
		text := fmt.Sprintf("The alias %s points to %s.\n", name, printable(outcome.Live))
		if len(outcome.Previous) > 0 {
			text += fmt.Sprintf("Kept for a rollback, until `tailrace reindex %s --prune`: %s.\n", name, printable(strings.Join(outcome.Previous, ", ")))
		}
		return text + remarksOn(outcome, "reindex"), outcome.HeldRemovals == 0
	})
}
