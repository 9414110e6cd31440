package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tailrace/internal/pipeline"
)

// shownDifferences is how many the text lists. The JSON has up to a hundred.
const shownDifferences = 10

func init() { register(newVerifyCommand) }

func newVerifyCommand() *cobra.Command {
	var request pipeline.Operation
	command := &cobra.Command{
		Use:   "verify [INDEX]",
		Short: "Find missing, stale and extra documents",
		Long: `Compare every document of one index, or of all, with MySQL while writes go on.
A change that is still on its way to the index does not count as a difference.
It exits 1 if any difference remains.`,
		Args: argumentCount(0, 1),
	}
	command.Flags().BoolVar(&request.Repair, "repair", false, "write the missing and stale documents, and remove the extra ones")
	command.Flags().StringVar(&request.Database, "database", "", "compare only this database of a pattern")
	command.Flags().IntVar(&request.Rate, "rate", 0, "the most documents to compare a second (default: source.copy_rate)")
	return operationCommand(command, &request, func(outcome *pipeline.Outcome) (string, bool) {
		return describeComparison(outcome, request.Repair), outcome.Report != nil && outcome.Remaining == 0
	})
}

func describeComparison(outcome *pipeline.Outcome, repaired bool) string {
	name, found := printable(outcome.Index), outcome.Report
	if found == nil {
		return name + ": the reply holds no report; check that tailrace run is the same version as this command\n"
	}
	text := fmt.Sprintf("%s: %s %s compared", name, humanize.Comma(found.Checked), english.PluralWord(int(found.Checked), "row", ""))
	differences := found.Missing + found.Stale + found.Extra
	if differences == 0 {
		return text + ", no difference.\n" + remarksOn(outcome, "resync")
	}
	text += fmt.Sprintf("; %d missing, %d stale, %d extra", found.Missing, found.Stale, found.Extra)
	if repaired {
		text += fmt.Sprintf("; %d repaired, %d remaining", found.Repaired, found.Remaining)
	}
	text += ".\n"
	examples := found.Examples[:min(len(found.Examples), shownDifferences)]
	for _, example := range examples {
		text += fmt.Sprintf("  %-7s  %s\n", printable(example.Kind), printable(example.ID))
	}
	if more := differences - len(examples); more > 0 {
		text += fmt.Sprintf("  and %d more\n", more)
	}
	if outcome.OnlyParked {
		return text + "These documents are parked, so a repair would not help. To see why: tailrace parked list " + name + "\n"
	}
	if !repaired {
		text += "To fix it: tailrace verify " + name + " --repair\n"
	} else if found.Remaining > 0 && found.IngestPipeline {
		text += "The index's ingest pipeline may change or drop the documents that remain. List each field that it changes, and each key " +
			"that it adds inside a field, under `generated` in the rule. Leave rows out with `where` instead of dropping them.\n"
	}
	return text + remarksOn(outcome, "resync")
}
