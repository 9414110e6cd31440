package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tailrace/lagmon/report"
)

// statusIndexRows is how many indexes the table shows without --all.
const statusIndexRows = 20

func init() { register(newStatusCommand) }

func newStatusCommand() *cobra.Command {
	var watch, all bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how far search is behind MySQL, at which stage, and why",
		RunE: func(command *cobra.Command, _ []string) error {
			clients, err := newAPIClients(command)
			if err != nil {
				return err
			}
			if watch {
				return watchStatus(command, clients, all)
			}
			shown, err := statusOf(command, clients, all)
			if err != nil {
				return err
			}
			if wantsJSON(command) {
				err = printJSON(command, shown.json)
			} else {
				_, err = io.WriteString(command.OutOrStdout(), shown.text)
			}
			if err == nil && shown.incomplete {
				return errNo
			}
			return err
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "show it again every second; with --json, one object a line")
	command.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list every index, not only the %d that most need attention", statusIndexRows))
	addFleetFlags(command)
	addJSONFlag(command)
	return command
}

// A shownStatus is the status of one server or of several, in both forms.
type shownStatus struct {
	json any
	text string
	// incomplete is set if any of several servers has not answered.
	incomplete bool
}

func statusOf(command *cobra.Command, clients []*apiClient, all bool) (shownStatus, error) {
	if len(clients) > 1 {
		fleet := fetchFleetStatus(command, clients)
		return shownStatus{json: fleet, text: fleet.format(all), incomplete: !fleet.allAnswered()}, command.Context().Err()
	}
	raw, status, err := fetchStatus(command.Context(), clients[0])
	if err != nil {
		return shownStatus{}, err
	}
	return shownStatus{json: raw, text: formatStatus(status, all)}, nil
}

func fetchStatus(ctx context.Context, client *apiClient) (raw json.RawMessage, status *report.Status, err error) {
	if err := client.call(ctx, http.MethodGet, "/v1/status", nil, &raw); err != nil {
		return nil, nil, err
	}
	if json.Unmarshal(raw, &status) != nil || status == nil || status.State == "" {
		return nil, nil, fmt.Errorf("the reply from %s is not Tailrace's status; check --url", client.settings.URL)
	}
	return raw, status, nil
}

// watchStatus goes on through failures, since a restart is one of the things that people watch.
func watchStatus(command *cobra.Command, clients []*apiClient, all bool) error {
	out, between := command.OutOrStdout(), "\n"
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		between = "\x1b[H\x1b[2J"
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		shown, err := statusOf(command, clients, all)
		switch {
		case command.Context().Err() != nil:
			return nil
		case err != nil && wantsJSON(command):
			err = json.NewEncoder(out).Encode(map[string]string{"error": err.Error()})
		case err != nil:
			_, err = fmt.Fprintf(out, "%s%s\n", between, printable(err.Error()))
		case wantsJSON(command):
			err = json.NewEncoder(out).Encode(shown.json)
		default:
			_, err = io.WriteString(out, between+shown.text)
		}
		if err != nil {
			return err
		}
		select {
		case <-command.Context().Done():
		case <-ticker.C:
		}
	}
}

func formatStatus(status *report.Status, all bool) string {
	text := strings.ToUpper(printable(status.State)) + "  " + printable(status.Diagnosis) + "\n"
	for _, note := range status.Notes {
		text += "  - " + printable(note) + "\n"
	}
	text += "\n" + alignRows(stageRows(status))

	rows := indexRows(status)
	if more := len(rows) - 1 - statusIndexRows; more > 0 && !all {
		text += "\n" + alignRows(rows[:1+statusIndexRows]) + fmt.Sprintf("and %d more (--all lists them)\n", more)
	} else if len(rows) > 1 {
		text += "\n" + alignRows(rows)
	}

	facts := []string{fmt.Sprintf("%.0f changes/s in, %.0f documents/s out", status.ChangesPerSecond, status.DocumentsPerSecond)}
	if left := status.CatchUpSeconds; left != nil && *left > 0 {
		facts = append(facts, "caught up in about "+report.Span(*left))
	}
	if log := status.Log; log.DiskLimitBytes > 0 {
		facts = append(facts, "queue on disk: "+humanize.IBytes(uint64(log.DiskBytes))+" of "+humanize.IBytes(uint64(log.DiskLimitBytes)))
	}
	if left := status.Source.PurgeInSeconds; left != nil {
		facts = append(facts, "binlog kept for another "+report.Span(*left))
	}
	return text + "\n" + strings.Join(facts, "; ") + "\n"
}

func stageRows(status *report.Status) [][]string {
	waiting := map[string]int64{"commit": status.Log.UncommittedBytes, "dispatch": status.Log.UndispatchedBytes}
	if status.Source.BytesBehind != nil {
		waiting["read"] = *status.Source.BytesBehind
	}
	rows := [][]string{{"STAGE", "LAG", "P50", "P99", "WAITING", ""}}
	for _, stage := range status.Stages {
		lag, p50, p99, pile := lagText(stage.LagSeconds), "-", "-", "-"
		if stage.Hidden {
			lag = "hidden"
		}
		if stage.Latency != nil {
			p50, p99 = report.Span(stage.Latency.P50), report.Span(stage.Latency.P99)
		}
		if size := waiting[stage.Name]; size > 0 {
			pile = humanize.Bytes(uint64(size))
		}
		var remarks []string
		if status.Bottleneck != nil && *status.Bottleneck == stage.Name {
			remarks = append(remarks, "<- bottleneck")
		}
		if _, paused := status.Paused[stage.Name]; paused {
			remarks = append(remarks, "paused")
		}
		rows = append(rows, []string{stage.Name, lag, p50, p99, pile, strings.Join(remarks, ", ")})
	}
	return rows
}

// indexRows puts the indexes that need attention first.
func indexRows(status *report.Status) [][]string {
	order := []string{report.Stalled, report.Unknown, report.Behind, report.Degraded, report.Copying, report.OK}
	names := slices.SortedFunc(maps.Keys(status.Indexes), func(a, b string) int {
		return cmp.Or(slices.Index(order, status.Indexes[a].State)-slices.Index(order, status.Indexes[b].State), cmp.Compare(a, b))
	})
	rows := [][]string{{"INDEX", "STATE", "LAG", "BACKLOG", "DOCS/S", "PARKED", "SPOT-CHECKED", ""}}
	checked := false
	for _, name := range names {
		index := status.Indexes[name]
		checked = checked || index.SpotCheck.At != nil
		var jobs []string
		for _, job := range index.Jobs {
			jobs = append(jobs, job.Kind+": "+job.Progress())
		}
		parked := strconv.Itoa(index.Parked)
		if index.ParkedInNewIndex > 0 {
			parked += " (" + strconv.Itoa(index.ParkedInNewIndex) + " in the new index)"
		}
		rows = append(rows, []string{name, index.State, lagText(index.LagSeconds), humanize.Comma(index.Backlog),
			humanize.Comma(int64(index.DocumentsPerSecond + 0.5)), parked, spotCheckText(index.SpotCheck, status.Time), strings.Join(jobs, "; ")})
	}
	if !checked { // spot checks are off, or have not begun
		column := slices.Index(rows[0], "SPOT-CHECKED")
		for i := range rows {
			rows[i] = slices.Delete(rows[i], column, column+1)
		}
	}
	return rows
}

// spotCheckText gives the documents that were checked, how many differed if any did, and when the last was.
func spotCheckText(checks report.SpotCheck, now time.Time) string {
	if checks.At == nil {
		return "-"
	}
	text := humanize.Comma(int64(checks.Checked))
	if checks.Differed > 0 {
		text += " (" + humanize.Comma(int64(checks.Differed)) + " differed)"
	}
	return text + ", " + report.Span(now.Sub(*checks.At).Round(time.Second).Seconds()) + " ago"
}

func lagText(seconds *float64) string {
	if seconds == nil {
		return report.Unknown
	}
	return report.Span(*seconds)
}

// alignRows lays cells out in columns.
func alignRows(rows [][]string) string {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = io.WriteString(columns, printable(cell)+"\t") // a Builder cannot fail
		}
		_, _ = io.WriteString(columns, "\n")
	}
	_ = columns.Flush()
	var text strings.Builder
	for line := range strings.Lines(table.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// printable keeps a name or an error from moving the cursor or breaking a table.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
