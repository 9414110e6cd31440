package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"tailrace/internal/estimate"
	"tailrace/internal/pipeline"
	"tailrace/lagmon/report"
)

const (
	progressLineEvery = 2 * time.Second
	barWidth          = 10
)

// A progress shows an operation's updates: as a bar on a terminal, and otherwise as a line every few seconds.
type progress struct {
	out      io.Writer
	terminal bool
	bar      *progressbar.ProgressBar

	last    pipeline.Update
	pace    estimate.Pace
	shownAt time.Time
	said    string
}

func newProgress(out io.Writer) *progress {
	file, isFile := out.(*os.File)
	return &progress{out: out, terminal: isFile && term.IsTerminal(int(file.Fd()))}
}

func (p *progress) show(update pipeline.Update, now time.Time) {
	if update.Problem != "" {
		p.say(update.Index + ": " + update.Problem)
		return
	}
	if update.Index != p.last.Index {
		p.pace = estimate.Pace{}
	}
	if update.Index != p.last.Index || update.Phase != p.last.Phase || update.Done < p.last.Done {
		p.clear()
		p.shownAt = cmp.Or(p.shownAt, now)
	}
	p.last = update
	p.pace.Note(now, update.Phase, update.Done)
	if p.terminal {
		p.draw()
	} else if now.Sub(p.shownAt) >= progressLineEvery {
		p.shownAt = now
		_, _ = fmt.Fprintln(p.out, p.line()) // the outcome does not depend on it
	}
}

// line words the last update as status does. The time left covers the phases that follow too.
func (p *progress) line() string {
	u := p.last
	if u.Total == 0 && u.Phase == "" {
		return printable(u.Index) + ": getting ready"
	}
	job := report.Job{
		Phase: u.Phase, Done: u.Done, Total: u.Total, RowsPerSecond: p.pace.PerSecond(), SecondsLeft: p.pace.SecondsFor(max(0, u.Total-u.Done) + u.Ahead),
	}
	return printable(u.Index + ": " + job.Progress())
}

func (p *progress) draw() {
	total := max(p.last.Total, p.last.Done+1) // a full bar takes no more updates, and the total is an estimate
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(barWidth),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	p.bar.ChangeMax64(total)
	p.bar.Describe(p.line())
	_ = p.bar.Set64(p.last.Done)
}

// say prints a line, unless it was the last one.
func (p *progress) say(text string) {
	if text != p.said {
		p.clear()
		p.said = text
		_, _ = fmt.Fprintln(p.out, printable(text))
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
