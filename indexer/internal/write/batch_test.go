package write

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/queue"
)

// recorded stands in for the queue, to show the order of a batch's calls.
type recorded struct {
	queue.Delivery
	queue.Consumer
	messages []queue.Message
	calls    []string
}

func (r *recorded) Messages() []queue.Message { return r.messages }
func (r *recorded) Queue() int                { return 0 }
func (r *recorded) Finish(index int)          { r.calls = append(r.calls, fmt.Sprint("finish ", index)) }

func (r *recorded) Commit(context.Context) error {
	r.calls = append(r.calls, "commit")
	return nil
}

func (r *recorded) add(key string, record change.Record) {
	if record.HasRow() {
		record.Row = []byte("{}")
	}
	r.messages = append(r.messages, queue.Message{Key: []byte(key), Body: slices.Concat(record.AppendHead(nil), record.Row, change.Tail)})
}

func collapsed(t *testing.T, r *recorded) (writes []string) {
	t.Helper()
	b := newBatch(&writer{index: catalog.PhysicalIndex{Name: "mine"}, consumer: r}, worker{})
	b.deliveries = []queue.Delivery{r}
	if err := b.collapse(); err != nil {
		t.Fatal(err)
	}
	if err := b.fenceDeletes(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, w := range b.items {
		writes = append(writes, fmt.Sprintf("%s %s %d", w.id, w.op, w.version))
	}
	return writes
}

func TestTheHighestVersionOfAKeyIsWritten(t *testing.T) {
	r := new(recorded)
	r.add("a", change.Record{Op: change.Insert, Version: 5})
	r.add("b", change.Record{Op: change.Read, Version: 6, For: "mine"})
	r.add("a", change.Record{Op: change.Update, Version: 7})
	r.add("b", change.Record{Op: change.Delete, Version: 2, For: "mine"}) // an orphan that has been written since
	r.add("c", change.Record{Op: change.Read, Version: 8, For: "another"})
	if got, want := collapsed(t, r), []string{"a update 7", "b read 6"}; !slices.Equal(got, want) || r.calls != nil {
		t.Errorf("got %q after %q, want %q", got, r.calls, want)
	}
}

func TestADeleteWaitsUntilEarlierWritesCannotReturn(t *testing.T) {
	r := new(recorded)
	r.add("a", change.Record{Op: change.Delete, Version: 1})
	r.add("b", change.Record{Op: change.Insert, Version: 2})
	r.add("b", change.Record{Op: change.Delete, Version: 3})
	collapsed(t, r)
	if want := []string{"finish 1", "commit"}; !slices.Equal(r.calls, want) {
		t.Errorf("got %q, want %q", r.calls, want)
	}
}

func TestOnlyTheWritesThatADeleteUndoesAreFinishedEarly(t *testing.T) {
	r := new(recorded)
	r.add("a", change.Record{Op: change.Insert, Version: 1})
	r.add("a", change.Record{Op: change.Update, Version: 2})
	r.add("b", change.Record{Op: change.Delete, Version: 3})
	collapsed(t, r)
	if want := []string{"commit"}; !slices.Equal(r.calls, want) {
		t.Errorf("got %q, want %q", r.calls, want)
	}
}

func TestUndoneWritesAtTheFrontOfAQueueAreWrittenFirst(t *testing.T) {
	r := new(recorded)
	r.add("a", change.Record{Op: change.Insert, Version: 1})
	r.add("a", change.Record{Op: change.Update, Version: 2})
	r.add("b", change.Record{Op: change.Insert, Version: 3})
	r.add("a", change.Record{Op: change.Update, Version: 4})
	r.add("a", change.Record{Op: change.Delete, Version: 5})
	layout, err := document.NewLayout(config.Index{Name: "i", Shape: config.Shape{Database: "shop", Table: "t"}})
	if err != nil {
		t.Fatal(err)
	}
	b := newBatch(new(writer), worker{shaper: layout.NewShaper(document.Forms{})})
	b.deliveries = []queue.Delivery{r}
	if err := b.collapse(); err != nil {
		t.Fatal(err)
	}
	leading, err := b.leadingWrites(b.undoneWrites())
	if err != nil || len(leading) != 2 || leading[0].version != 1 || leading[1].version != 2 {
		t.Errorf("got %v and %v, want the versions 1 and 2", leading, err)
	}
}
