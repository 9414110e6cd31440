package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"tailrace/internal/pipeline"
	"tailrace/lagmon/report"
)

const progressLineEvery = 2 * time.Second

// A progress shows an operation's updates: as a bar on a terminal, and otherwise as a line every few seconds.
type progress struct {
	out      io.Writer
	terminal bool
	bar      *progressbar.ProgressBar

	first, last    pipeline.Update // of the pass under way
	began, shownAt time.Time
	said           string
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
	if update.Index != p.last.Index || update.Done < p.last.Done { // a reindex counts twice: to copy, and to compare
		p.clear()
		p.first, p.began, p.shownAt = update, now, now
	}
	p.last = update
	if p.terminal && update.Total > 0 {
		p.draw(update)
	} else if !p.terminal && now.Sub(p.shownAt) >= progressLineEvery {
		p.shownAt = now
		_, _ = fmt.Fprintln(p.out, p.line(now)) // the outcome does not depend on it
	}
}

func (p *progress) line(now time.Time) string {
	u := p.last
	if u.Total == 0 {
		return printable(u.Index) + ": getting ready"
	}
	rate := float64(u.Done-p.first.Done) / now.Sub(p.began).Seconds()
	text := fmt.Sprintf("%s: %s of about %s rows, %s a second", printable(u.Index), humanize.Comma(u.Done), humanize.Comma(u.Total), humanize.Comma(int64(rate+0.5)))
	if rate > 0 && u.Done < u.Total {
		text += ", " + report.Span(float64(u.Total-u.Done)/rate) + " left"
	}
	return text
}

func (p *progress) draw(update pipeline.Update) {
	total := max(update.Total, update.Done+1) // a full bar takes no more updates, and the total is an estimate
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(printable(update.Index)),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("rows"), progressbar.OptionFullWidth())
	}
	p.bar.ChangeMax64(total)
	_ = p.bar.Set64(update.Done)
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
