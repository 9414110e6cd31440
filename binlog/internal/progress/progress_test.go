package progress

import (
	"context"
	"errors"
	"testing"
	"time"

	"tailrace/binlog/internal/wire"
)

func at(server string, offset uint64) wire.Position {
	return wire.Position{Server: server, File: "b.1", Offset: offset}
}

func TestSamplesPassOnlyWithTheirHeads(t *testing.T) {
	var p Tracker
	var reason error
	cut := context.CancelCauseFunc(func(err error) { reason = err })
	sample := func(head wire.Position) uint64 {
		id, _ := p.RecordSample(wire.Head{Position: head}, p.Position(), time.Now())
		return id
	}
	p.Connected(cut, at("a", 10), true)
	first, again, second := sample(at("a", 10)), sample(at("a", 10)), sample(at("a", 30))
	if p.Advance(at("a", 20), false); first != again || p.passed != first {
		t.Fatalf("ids %d, %d and %d; passed %d", first, again, second, p.passed)
	}
	if p.Advance(at("a", 30), true); p.passed != first {
		t.Error("passed a head while rows wait for a definition")
	}
	if p.Advance(at("a", 30), false); p.passed != second {
		t.Error("did not pass the head")
	}
	if sample(at("a", 4)); !errors.Is(reason, errBinlogShrank) {
		t.Errorf("a reset binlog gives %v", reason)
	}
	if sample(at("b", 99)); !errors.Is(reason, ErrOtherServer) {
		t.Errorf("another server gives %v", reason)
	}

	last := sample(at("a", 1000))
	p.Disconnected(ErrOtherServer)
	p.Connected(cut, at("b", 50), true)
	if p.Advance(at("b", 40), false); p.passed == last {
		t.Error("passed the old server's head before the new one's")
	}
	if p.Advance(at("b", 50), false); p.passed != last {
		t.Error("the old server's head is still awaited")
	}
}

func TestAStalledStreamKeepsFewSamplesAndPassesNoneEarly(t *testing.T) {
	var p Tracker
	p.Connected(func(error) {}, at("a", 0), true)
	for offset := range uint64(5 * maxSamples) {
		_, _ = p.RecordSample(wire.Head{Position: at("a", offset+1)}, wire.Position{}, time.Now())
	}
	if p.Advance(at("a", 7000), false); len(p.pending) > maxSamples || p.passed > 7000 || p.passed == 0 {
		t.Errorf("%d samples are kept, and id %d has passed", len(p.pending), p.passed)
	}
}

func TestSampleWaitsForTheInspectionBeforeIt(t *testing.T) {
	var p Tracker
	head := wire.Position{Server: "a", File: "binlog.1", Offset: 10}
	p.Connected(func(error) {}, head, true)
	p.Advance(head, false)
	first, _ := p.RecordSample(wire.Head{Position: head}, head, time.Now())
	p.RequireInspection(false)
	second, _ := p.RecordSample(wire.Head{Position: head}, head, time.Now())
	if second == first || p.passed != first {
		t.Errorf("the ids are %d and %d, and %d has passed", first, second, p.passed)
	}
	p.RequireInspection(true) // further requests must not starve it
	if p.Inspected(1); p.passed != second {
		t.Errorf("id %d has passed, want %d", p.passed, second)
	}
}
