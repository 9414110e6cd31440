package indexer

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/spotcheck"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
)

// An index is one configured name, and the targets that stand behind it over time.
type index struct {
	*Keeper
	name   string
	layout *document.Layout // of the configured rule
	adopt  bool
	logger *zap.Logger

	editing pace.Slots // one change of the entry at a time; it guards mirrors too
	entry   atomic.Pointer[entry]
	mirrors map[string]*mirror // by target
	live    atomic.Pointer[mirror]
	drift   atomic.Pointer[Drift]

	held    atomic.Bool            // this process has owned the index
	seenAt  time.Time              // when the name was last seen in use; editing guards it
	refusal atomic.Pointer[string] // why the live index cannot be mended
	spot    *spotcheck.Check
}

func (x *index) freshName() string { return timedName(x.name) }

func timedName(name string) string {
	return name + "-" + strings.Replace(time.Now().UTC().Format("20060102-150405.000"), ".", "", 1)
}

var freshSuffix = regexp.MustCompile(`^-\d{8}-\d{9}$`)

func (x *index) isFreshName(name string) bool {
	suffix, ours := strings.CutPrefix(name, x.name)
	return ours && freshSuffix.MatchString(suffix)
}

func (x *index) newTarget(first change.Request) target {
	t := target{Name: x.freshName(), Owned: true, First: first}
	t.WriteTo = writeAlias(t.Name)
	t.follow(x.layout)
	return t
}

func (e *entry) abandonNext() {
	if e.Next != nil {
		dropped := *e.Next
		if dropped.Discard = !dropped.Pinned; dropped.Pinned {
			e.Retired = append(e.Retired, dropped)
		}
		e.Dropped, e.Next = append(e.Dropped, dropped), nil
	}
}

func (x *index) beginReplacement(e *entry, request change.Request) {
	e.abandonNext()
	next := x.newTarget(request)
	if e.Live.Foreign {
		next.Foreign, next.Base = true, e.Live.Name
	}
	e.Next = &next
	x.logger.Info("building a new index beside the live one", zap.String("new", next.Name), zap.String("reason", request.Reason))
}

// edit changes a copy of the entry, and commits it unless that fails.
func (x *index) edit(ctx context.Context, alter func(*entry) error) error {
	if err := x.editing.Take(ctx); err != nil {
		return err
	}
	defer x.editing.Release()
	was := x.entry.Load()
	e := &entry{Live: was.Live, Retired: slices.Clone(was.Retired), Dropped: slices.Clone(was.Dropped), Orders: slices.Clone(was.Orders)}
	e.Columns = was.Columns
	if was.Next != nil {
		next := *was.Next
		e.Next = &next
	}
	if err := alter(e); err != nil || reflect.DeepEqual(e, was) {
		return err
	}
	return x.commit(context.WithoutCancel(ctx), e)
}

// commit stores an entry, and has its targets fed. It is shown only then, so that what it is owed shows with it.
func (x *index) commit(ctx context.Context, e *entry) error {
	log := x.options.Log
	if err := stored.Put(ctx, log, entryPrefix+x.name, e); err != nil {
		return err
	}
	for _, t := range e.fed() {
		if x.mirrors[t.Name] != nil {
			continue
		}
		if err := log.EnsureGroup(ctx, t.Group, t.Topic); err != nil {
			return fmt.Errorf("the index %s: %w", x.name, err)
		}
		m, err := newMirror(x, t)
		if err == nil {
			err = x.source.AddMirror(ctx, t.Name, t.Topic, documentRule(t.Rule), m, t.First)
		}
		// Only a copy prepares an index, and a rule that was changed and changed back is owed none.
		if jobs, _ := x.source.Jobs(t.Name); err == nil && t.Identity == "" && len(jobs) == 0 {
			err = x.source.Resync(ctx, t.Name, t.First)
		}
		if err != nil {
			return err
		}
		x.mirrors[t.Name] = m
	}
	x.live.Store(x.mirrors[e.Live.Name])
	x.entry.Store(e)
	if len(e.Dropped) > 0 {
		select {
		case x.wake <- struct{}{}:
		default:
		}
	}
	return nil
}

func (x *index) releaseDropped(ctx context.Context, e *entry) error {
	for _, t := range e.Dropped {
		fed := e.fed()
		if slices.ContainsFunc(fed, func(other target) bool { return other.Group == t.Group }) {
			continue
		}
		gone := !slices.ContainsFunc(fed, func(other target) bool { return other.Name == t.Name })
		if gone {
			if err := x.source.RemoveMirror(ctx, t.Name); err != nil {
				return err
			}
			delete(x.mirrors, t.Name)
		}
		if err := x.release(ctx, t, gone); err != nil {
			return err
		}
		if gone && t.Discard && t.Owned {
			if err := x.client.Delete(ctx, t.Name); err != nil {
				return err
			}
		}
	}
	e.Dropped = nil
	return nil
}

// find gives the fed target of that name, or nil.
func (e *entry) find(name string) *target {
	if e.Live.Name == name {
		return &e.Live
	} else if e.Next != nil && e.Next.Name == name {
		return e.Next
	}
	return nil
}
