package binlog

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

func TestOffsetsPassFourGiB(t *testing.T) {
	for _, c := range []struct {
		offset uint64
		low    uint32
		want   uint64
	}{
		{4, 120, 120}, {500, 0, 500}, {500, 120, 500}, {4, 3 << 30, 3 << 30},
		{1<<32 - 10, 20, 1<<32 + 20}, {1<<32 + 20, 90, 1<<32 + 90}, {3 << 30, 0, 3 << 30},
	} {
		if got := widen(c.offset, c.low); got != c.want {
			t.Errorf("from %d, an event that ends at %d leads to %d, want %d", c.offset, c.low, got, c.want)
		}
	}
}

func TestOnlyAnUnorderedMassRemovalIsHeld(t *testing.T) {
	unordered := debt{Unordered: true}
	for _, c := range []struct {
		debt          debt
		removals, had int
		want          bool
	}{
		{unordered, 1001, 2000, false}, {unordered, 1000, 1000, true}, {unordered, 1001, 2002, true}, {unordered, 5000, 0, true},
		{debt{}, 5000, 5000, true}, {debt{Unordered: true, Allowed: true}, 5000, 5000, true},
	} {
		if got := c.debt.allows(c.removals, c.had); got != c.want {
			t.Errorf("%+v allows %d of %d: %v", c.debt, c.removals, c.had, got)
		}
	}
}

func TestDebtsMerge(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	d := debt{Reason: "cascade", Since: early, Stale: true, Links: []string{"a"}}
	if d.merge(debt{Since: late, Stale: true, Links: []string{"a"}}) {
		t.Error("the same audit again counts as new")
	}
	if !d.merge(debt{Reason: "purged", Since: late, Stale: true, All: true, Unordered: true}) || d.Links != nil || d.Reason != "purged" || d.Since != early {
		t.Errorf("a whole copy must replace the audit and keep its age: %+v", d)
	}
	if d.merge(debt{Since: late, Stale: true, All: true}); !d.Unordered {
		t.Error("a later DDL has lifted the guard")
	}
}

func TestPatternsLeaveOutShadowTables(t *testing.T) {
	for table, want := range map[string]bool{"orders": true, "orders_old": true, "_orders_gho": false, "_orders_new": false, "#sql-1": false} {
		if got := covers(schema.Name{Database: "d", Table: "*"}, schema.Name{Database: "d", Table: table}); got != want {
			t.Errorf("* covers %s: %v", table, got)
		}
	}
}

func at(server string, offset uint64) wire.Place {
	return wire.Place{Server: server, File: "b.1", Offset: offset}
}

func TestTicketsPassOnlyWithTheirHeads(t *testing.T) {
	var p progress
	var cause error
	cut := context.CancelCauseFunc(func(err error) { cause = err })
	sample := func(head wire.Place) uint64 {
		ticket, _ := p.record(head, p.place(), time.Now())
		return ticket
	}
	p.connected(cut, at("a", 10), true)
	first, again, second := sample(at("a", 10)), sample(at("a", 10)), sample(at("a", 30))
	if p.advance(at("a", 20), false); first != again || p.passed != first {
		t.Fatalf("tickets %d, %d and %d; passed %d", first, again, second, p.passed)
	}
	if p.advance(at("a", 30), true); p.passed != first {
		t.Error("passed a head while rows wait for a definition")
	}
	if p.advance(at("a", 30), false); p.passed != second {
		t.Error("did not pass the head")
	}
	if sample(at("a", 4)); !errors.Is(cause, errHeadFell) {
		t.Errorf("a reset binlog gives %v", cause)
	}
	if sample(at("b", 99)); !errors.Is(cause, errOtherServer) {
		t.Errorf("another server gives %v", cause)
	}

	owed := sample(at("a", 1000))
	p.disconnected(errOtherServer)
	p.connected(cut, at("b", 50), true)
	if p.advance(at("b", 40), false); p.passed == owed {
		t.Error("passed the old server's head before the new one's")
	}
	if p.advance(at("b", 50), false); p.passed != owed {
		t.Error("the old server's head is still awaited")
	}
}

func TestAStalledStreamKeepsFewSamplesAndPassesNoneEarly(t *testing.T) {
	var p progress
	p.connected(func(error) {}, at("a", 0), true)
	for offset := range uint64(5 * maxSamples) {
		_, _ = p.record(at("a", offset+1), wire.Place{}, time.Now())
	}
	if p.advance(at("a", 7000), false); len(p.pending) > maxSamples || p.passed > 7000 || p.passed == 0 {
		t.Errorf("%d samples are kept, and ticket %d has passed", len(p.pending), p.passed)
	}
}

func TestSampleWaitsForTheInspectionBeforeIt(t *testing.T) {
	var p progress
	head := wire.Place{Server: "a", File: "binlog.1", Offset: 10}
	p.connected(func(error) {}, head, true)
	p.advance(head, false)
	first, _ := p.record(head, head, time.Now())
	p.awaitInspection(false)
	second, _ := p.record(head, head, time.Now())
	if second == first || p.passed != first {
		t.Errorf("the tickets are %d and %d, and %d has passed", first, second, p.passed)
	}
	p.awaitInspection(true) // further requests must not starve it
	if p.inspected(1); p.passed != second {
		t.Errorf("ticket %d has passed, want %d", p.passed, second)
	}
}

func TestFixesFollowTheHost(t *testing.T) {
	for want, variables := range map[string]map[string]string{
		"SET PERSIST binlog_format = 'ROW'": {},
		"DB parameter group":                {"basedir": "/rdsdbbin/mysql-8.0/"},
		"DB cluster parameter group":        {"aurora_version": "3.05"},
		"database flag":                     {"version": "8.0.31-google"},
	} {
		variables["log_bin"], variables["binlog_format"] = "ON", "MIXED"
		facts := precondition.Facts{Server: wire.Server{Variables: variables}}
		if problems := facts.Problems(); len(problems) != 1 || !strings.Contains(problems[0].Fix, want) {
			t.Errorf("%v gives %v", variables, problems)
		}
	}
}
