package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

// UpToDate is the sentence when all is well.
const UpToDate = "Search is up to date."

const noHelp = ", so more indexers would not help"

// sentence words the verdict: how late, the cause with its evidence, and what to do.
func (f *Facts) sentence(r *reading, lag time.Duration, stream marks.Wait) (_ string, moreIndexersHelp *bool) {
	late := "Search is " + span(lag) + " behind"
	switch {
	case r.headline != "":
		return whole(r.headline), nil
	case r.State == report.Unknown:
		return f.whyUnknown(r, stream), nil
	case r.why != "":
		if r.Bottleneck == marks.Index {
			moreIndexersHelp = new(false)
		}
		if lag < time.Second {
			return whole(r.why), moreIndexersHelp
		}
		return whole(late + ": " + r.why), moreIndexersHelp
	case r.State == report.Copying:
		return f.copyProgress(r.index), nil
	case r.byJob:
		return late + ": " + f.jobCause(r) + ".", nil
	case f.lagIsDowntime(r):
		return late + ": Tailrace has just started, and is catching up on the changes from before that.", nil
	case r.Bottleneck != marks.Done:
		why, help := f.cause(r)
		return whole(late + ": " + why), help
	case r.State == report.Degraded:
		return cmp.Or(f.heldRemovals(), f.parked(), Drift(r.index.Name, r.index.Drift)), nil
	}
	return UpToDate, nil
}

// lagIsDowntime reports whether the lag is mostly from before a recent start. The stage at which those changes wait
// has only just received them, so it is too early to call it slow. A cause that is known for certain is still named.
func (f *Facts) lagIsDowntime(r *reading) bool {
	const recent = 10 * time.Second
	running := f.Now.Sub(f.StartedAt)
	x := r.index
	causeIsKnown := f.Starting || f.paused(r.Bottleneck) || f.ReplicaDelay >= behindAfter || f.Log.Waiting != "" ||
		x.Rejected || x.WriteProblem != "" || x.QueueProblem != ""
	return r.State == report.Behind && running < recent && r.Lag > 2*running && !causeIsKnown
}

func (f *Facts) whyUnknown(r *reading, stream marks.Wait) string {
	var why string
	switch {
	case r.why != "":
		why = r.why
	case f.Starting && f.Failure != "":
		why = fails("Tailrace is starting, and cannot go on", f.Failure, "")
	case f.SampledAt.IsZero() && (f.SampleProblem == "" || f.Starting):
		why = "Tailrace is starting" + aside(strings.TrimPrefix(cmp.Or(f.StartStep, f.SampleProblem), "starting: "))
	case strings.Contains(f.SampleProblem, cause.FixPrefix):
		why = f.SampleProblem
	case f.SampledAt.IsZero():
		why = "MySQL does not answer" + aside(f.SampleProblem) + "; check the server and source.url"
	case f.SourceSilent():
		why = "MySQL has not answered since " + f.clock(f.SampledAt) + aside(f.SampleProblem) +
			"; check the server and the network"
	case f.ReplicaDelay < 0:
		why = "the source is a replica that cannot tell its own delay; check SHOW REPLICA STATUS there, " +
			"or run RESET REPLICA ALL if it has been promoted"
	case !f.Engine.OK:
		why = "Tailrace has just started and the search engine has not answered yet"
	case r.Bottleneck == marks.Done:
		why = "Tailrace has just started and has not finished its first measurement yet"
	default:
		why, _ = f.cause(r)
		why = "no measurement has finished since Tailrace started, because " + why
	}
	for i := range f.Indexes {
		stream = stream.Older(f.Indexes[i].pendingWait())
	}
	bound := ""
	if age := stream.Age(f.Now); age >= time.Second {
		bound = ", but at least " + span(age)
	} else if !f.Unsampled.Unknown && !stream.Unknown {
		bound = " (search has all that was committed until " + f.clock(f.Unsampled.Since.Add(-marks.Step)) + ")"
	}
	return whole("Lag is unknown" + bound + ": " + why)
}

// cause explains a bottleneck in the stream.
func (f *Facts) cause(r *reading) (_ string, moreIndexersHelp *bool) {
	stage, x := r.Bottleneck, r.index
	if stage == marks.Pull || stage == marks.Index {
		moreIndexersHelp = new(false)
	}
	if at, paused := f.Paused[stage.String()]; paused {
		return fmt.Sprintf("the %s stage has been paused since %s%s; run `tailrace resume %[1]s`",
			stage, f.clock(at), f.waitingFor(stage)), moreIndexersHelp
	}
	pace := "the " + stage.String() + " stage is not keeping up"
	if wait := r.stream[stage]; f.stuck(x, stage, wait) {
		pace = "the " + stage.String() + " stage has not moved since " + f.clock(wait.MovedAt)
	}
	pace += f.waitingFor(stage)

	switch {
	case x.QueueProblem != "":
		return "the queue does not answer" + aside(x.QueueProblem) + "; check the broker", moreIndexersHelp
	case stage < marks.Pull && f.Disk.Problem != "" && f.Log.Waiting != "disk":
		return f.outage().why, nil
	case x.awaitedSetUp() != nil && stage == f.jobStage(x, x.awaitedSetUp(), marks.Read) && f.Source.Problem == "":
		return "the index " + x.Name + " is still being created or checked" + f.mostlyWaits(x, x.awaitedSetUp()), moreIndexersHelp
	case stage == marks.Read:
		return f.readCause(x, pace), nil
	case stage == marks.Refresh && x.RefreshProblem != "":
		return fmt.Sprintf("the search engine has the writes but does not refresh %s%s; check its health",
			x.Name, aside(x.RefreshProblem)), nil
	case stage == marks.Refresh:
		return fmt.Sprintf("the search engine has the writes and %s waits for a refresh; "+
			"either its refresh_interval is that long or the engine is overloaded", x.Name), nil
	case f.Log.Waiting == "disk":
		return "the disk under data_dir is full, so nothing can be appended; free some space", moreIndexersHelp
	case f.Log.Waiting == "cap" && stage == marks.Commit:
		return fmt.Sprintf("the log is at its cap of %s and group %q holds its oldest segment; "+
			"let that group catch up, delete it, or raise queue.max_disk", bytes(f.Log.DiskLimitBytes), f.Log.HeldBy), nil
	case stage < marks.Pull:
		return pace + "; check the disk under data_dir and the CPU left for this process", nil
	}
	if stage == marks.Index && x.LookupsWaitFor == cause.Engine && x.Rereads.Age(f.Now) >= r.stream[stage].Age(f.Now) {
		return fmt.Sprintf("the search engine is slow to find the documents of %s that a cascade has changed%s: check its load",
			x.Name, noHelp), moreIndexersHelp
	}
	if building := f.buildsWaiting(x); building != nil && x.Documents.Unfinished > 0 {
		return fmt.Sprintf("%s; MySQL is slow to answer the queries that build the documents of %s%s: "+
			"check its load, its locks and the indexes on the joined columns", pace, building.Name, noHelp), moreIndexersHelp
	}
	advice, help := indexerAdvice(x, r.State == report.Stalled)
	return pace + "; " + advice, help
}

func (f *Facts) readCause(x *Index, pace string) string {
	unread, rereads := f.Unread.Age(f.Now), x.Rereads.Age(f.Now)
	switch {
	case f.Log.Waiting == "kafka":
		return pace + ", because Kafka is slow to confirm what it is sent; check its brokers and the network to them"
	case f.Source.Problem != "":
		return fails("the binlog stream from MySQL is down", f.Source.Problem, "")
	case f.Starting:
		return "Tailrace is starting and has yet to read what was committed while it was down"
	case f.ReplicaDelay > 0 && 2*f.ReplicaDelay >= max(unread, rereads):
		return "the source is a replica that is itself " + span(f.ReplicaDelay) +
			" late; check its replication, or read from the primary"
	case rereads > unread && f.copyPaused() && x.LookupsWaitFor == "" && x.LookupProblem == "":
		return fmt.Sprintf("a change affects many documents of %s, and waits because copies have been paused since %s; run `tailrace resume copy`",
			x.Name, f.clock(f.Paused["copy"]))
	case rereads > unread && x.LookupProblem != "":
		return fails("the lookup of changed documents of "+x.Name+" fails", x.LookupProblem, "")
	case rereads > unread && x.WriteProblem != "": // a lookup may wait for the writes
		return fails("writes to "+x.Name+" fail", x.WriteProblem, noHelp)
	case rereads > unread:
		return fmt.Sprintf("Tailrace is still querying MySQL for the documents affected by %s of %s; "+
			"check MySQL's load and the indexes on the joined columns", count(x.Work.Total(), "change"), x.Name)
	case unread == 0:
		return "MySQL is slow to say where its binlog ends; check its load and the network"
	}
	return pace + "; if that lasts, check the network to MySQL and the CPU left for this process"
}

// indexerAdvice says what limits an index's consumers, and whether more of them would help, where that is known.
func indexerAdvice(x *Index, stalled bool) (_ string, moreHelp *bool) {
	// Time spent on the engine is counted when it replies.
	awaitsFirstReply := !x.Remote && x.EngineShare == 0 && x.Documents.Unfinished > 0
	switch {
	case x.WriteProblem != "":
		return fails("writes to "+x.Name+" fail", x.WriteProblem, noHelp), new(false)
	case x.Unowned > 0 && x.Documents.Unfinished == 0:
		return fmt.Sprintf("no indexer holds %s of %s, so start one", count(int64(x.Unowned), "queue"), x.Name), new(true)
	case x.Rejected:
		return "the search engine is overloaded and refuses writes to " + x.Name + " (429)" + noHelp + ": give it more capacity", new(false)
	case x.Remote && !stalled && x.Owners < x.Queues:
		return "the indexers of " + x.Name + " run elsewhere, and more of them help only if the search engine has spare capacity", nil
	case x.EngineShare >= 0.5 || (awaitsFirstReply && !stalled):
		return "the search engine is slow to take writes to " + x.Name + noHelp + ": give it more capacity", new(false)
	case stalled:
		return "writes to " + x.Name + " get no answer" + noHelp + ": check the search engine and the indexer that sends them", new(false)
	case x.Owners >= x.Queues:
		return fmt.Sprintf("each of the %s of %s has its own indexer%s: raise the number of queues first",
			count(int64(x.Queues), "queue"), x.Name, noHelp), new(false)
	}
	return fmt.Sprintf("the search engine has spare capacity, so more indexers would help %s (up to %d)", x.Name, x.Queues), new(true)
}

// waitingFor is the evidence of how much stands before a stage.
func (f *Facts) waitingFor(stage marks.Stage) string {
	var size, records int64
	switch stage {
	case marks.Read:
		if f.Source.BytesBehind != nil {
			size = *f.Source.BytesBehind
		}
	case marks.Commit:
		size = f.Log.UncommittedBytes
	case marks.Dispatch:
		size = f.Log.UndispatchedBytes
	default:
		for i := range f.Indexes {
			records += f.Indexes[i].Backlog
		}
	}
	switch {
	case size > 0:
		return " and " + bytes(size) + " wait for it"
	case records == 1:
		return " and 1 record waits for it"
	case records > 0:
		return " and " + count(records, "record") + " wait for it"
	}
	return ""
}

func (f *Facts) jobCause(r *reading) string {
	job := r.index.oldestJob()
	subject := "the " + job.Kind + " of " + r.index.Name
	switch {
	case f.copyPaused():
		return subject + " has been paused since " + f.clock(f.Paused["copy"]) + "; run `tailrace resume copy`"
	case r.Bottleneck != marks.Read && (r.Bottleneck != marks.Index || job.WaitsFor != string(cause.Engine)):
		why, _ := f.cause(r)
		return subject + " is held up because " + why
	case r.State == report.Stalled:
		return subject + " has not moved since " + f.clock(r.index.JobsMovedAt) + aside(r.index.WriteProblem) +
			cmp.Or(f.mostlyWaits(r.index, job), "; check MySQL and the search engine")
	}
	return subject + " is under way" + aside(job.Progress()) + f.mostlyWaits(r.index, job)
}

// mostlyWaits names the server that sets a job's pace, if one does.
func (f *Facts) mostlyWaits(x *Index, job *report.Job) string {
	party := cause.Party(job.WaitsFor)
	if party == cause.Queue && f.jobStage(x, job, f.appendHolder()) == marks.Index && !f.paused(marks.Index) {
		party = x.WritesWaitFor
	}
	return map[cause.Party]string{cause.MySQL: "; it mostly waits for MySQL", cause.Engine: "; it mostly waits for the search engine"}[party]
}

func (f *Facts) copyProgress(x *Index) string {
	var copies int64
	for i := range f.Indexes {
		if job := f.Indexes[i].copyJob(); job != nil {
			copies++
			if job.RowsPerSecond > x.copyJob().RowsPerSecond {
				x = &f.Indexes[i]
			}
		}
	}
	job := x.copyJob()
	if job.Phase == change.Waiting {
		return "The copy of " + x.Name + " waits, because " + job.Reason + "."
	}
	text := "Copying " + x.Name + aside(job.Reason) + ": " + job.Progress() + f.mostlyWaits(x, job)
	if copies > 1 {
		text += fmt.Sprintf("; %d indexes are being copied in all", copies)
	}
	return text + "."
}

// clock writes a moment, with its date unless it is recent.
func (f *Facts) clock(at time.Time) string {
	if f.Now.Sub(at) >= 12*time.Hour {
		return at.Format("Jan 2 15:04 MST")
	}
	return at.Format("15:04:05 MST")
}

func span(d time.Duration) string { return report.Span(d.Seconds()) }

func bytes(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// aside puts another part's words in brackets, on one line and of a length that leaves the sentence readable.
// It leaves out their fix, which belongs at the end.
func aside(text string) string {
	const limit = 500
	text, _, _ = strings.Cut(text, cause.FixPrefix)
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
	if text == "" {
		return ""
	}
	if runes := []rune(text); len(runes) > limit {
		text = string(runes[:limit]) + "…"
	}
	return " (" + text + ")"
}

// whole makes a sentence of another part's words, on one line.
func whole(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return ""
	}
	ending := "."
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, ";") { // a statement to run keeps its own end
		ending = ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + ending
}
