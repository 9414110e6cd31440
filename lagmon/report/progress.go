package report

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"tailrace/internal/change"
)

// Progress words how far the job is: "copying, 40% of about 1,000,000 rows, 52,000 a second, 11s left".
func (j Job) Progress() string {
	text := humanize.Comma(j.Done) + " rows"
	if j.Total > j.Done {
		text = fmt.Sprintf("%d%% of about %s rows", 100*j.Done/j.Total, humanize.Comma(j.Total))
	}
	switch j.Phase {
	case "":
	case change.Copying, change.Comparing:
		text = j.Phase + ", " + text
	default: // the other phases count nothing
		text, j.RowsPerSecond = j.Phase, 0
	}
	if j.RowsPerSecond >= 1 {
		text += ", " + humanize.Comma(int64(j.RowsPerSecond)) + " a second"
	}
	if j.SecondsLeft != nil {
		text += ", " + Span(max(*j.SecondsLeft, 1)) + " left"
	}
	return text
}
