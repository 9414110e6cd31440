package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

const (
	// maxChildren is the most rows in one embedded array. It is also the engines' limit for nested objects.
	maxChildren = 10_000
	// A batch of documents that exceeds one of these is split.
	keysPerBatch  = 1000
	maxBatchRows  = 100_000
	maxBatchBytes = 16 << 20
)

// A Built is the outcome for one key: a document, the reason why there can be none, or neither if it has no row.
type Built struct {
	Document  []byte
	Rejection string
}

// A row is a selected one, with the rows that are embedded in it.
type row struct {
	reader    *reader
	values    [][]byte
	parents   []byte
	children  [][]*row // by child node
	rejection string
}

type batch struct {
	*Bound
	run      schema.Runner
	booleans []string
	bytes    int
	limit    int
}

var errBatchTooLarge = errors.New("too much for one batch")

// Build makes the documents of these keys from MySQL as it is now, with a query for each table and batch.
// It hands them over batch by batch, so that only one is in memory.
func (b *Bound) Build(ctx context.Context, keys, booleans []string, take func(keys []string, built []Built) error) error {
	for size := keysPerBatch; len(keys) > 0; {
		some := keys[:min(size, len(keys))]
		built, err := b.buildBatch(ctx, some, booleans)
		switch tooLarge, badRow := errors.Is(err, errBatchTooLarge), errors.Is(err, schema.ErrBadRow); {
		case (tooLarge || badRow) && len(some) > 1:
			size = max(1, len(some)/4)
			continue
		case badRow:
			built, err = []Built{{Rejection: err.Error()}}, nil
		case tooLarge:
			built, err = []Built{{Rejection: fmt.Sprintf("the document has too many children: over %d rows or %d MiB in all; narrow its embeds with where",
				maxBatchRows, change.MaxRowBytes>>20)}}, nil
		}
		if err == nil {
			err = take(some, built)
		}
		if err != nil {
			return err
		}
		keys, size = keys[len(some):], min(2*size, keysPerBatch)
	}
	return nil
}

func (b *Bound) buildBatch(ctx context.Context, keys, booleans []string) ([]Built, error) {
	work := &batch{Bound: b, booleans: booleans, limit: maxBatchBytes}
	if len(keys) == 1 {
		work.limit = change.MaxRowBytes
	}
	roots := map[string]*row{}
	err := b.db.Snapshot(ctx, len(b.nodes) > 1, func(run schema.Runner) error {
		work.run = run
		for _, r := range b.readers[b.root()] {
			found, err := work.readRoots(r, keys)
			if err != nil {
				return err
			}
			maps.Copy(roots, found)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	built, total := make([]Built, len(keys)), 0
	for i, key := range keys {
		if root := roots[key]; root != nil {
			built[i] = work.render(key, root)
			total += len(built[i].Document)
			if total > work.limit {
				return nil, errBatchTooLarge
			}
		}
	}
	return built, nil
}

func (w *batch) part(n *node, r *reader) schema.Part {
	part := schema.Part{Alias: n.alias, Table: r.table}
	if n.parent == nil {
		part.Key, part.Pattern = w.Rule.ID, n.table
	}
	return part
}

func (w *batch) newRow(n *node, r *reader, result *schema.Result) (*row, error) {
	made := &row{reader: r, values: make([][]byte, len(result.Values)), children: make([][]*row, len(n.children))}
	if result.Unreadable != nil {
		made.rejection = result.Unreadable.Error()
	}
	all := slices.Concat(append(result.Values, result.Parents)...)
	w.bytes += len(all)
	if w.bytes > w.limit {
		return nil, errBatchTooLarge
	}
	for i, value := range result.Values {
		made.values[i], all = all[:len(value)], all[len(value):]
	}
	made.parents = all
	return made, nil
}

func (w *batch) readRoots(r *reader, keys []string) (map[string]*row, error) {
	n, found := w.root(), map[string]*row{}
	part := w.part(n, r)
	part.Values, part.Parents = r.values, true
	query := schema.Query{From: r.from + " AS " + schema.Quote(n.alias), Keys: keys, Parts: []schema.Part{part}, Limit: len(keys)}
	err := w.run(query, func(result *schema.Result) (err error) {
		found[string(result.Keys[0])], err = w.newRow(n, r, result)
		return err
	})
	if err != nil {
		return nil, err
	}
	byKey := make(map[string][]*row, len(found))
	for key, root := range found {
		byKey[key] = []*row{root}
	}
	return found, w.readChildren(n, r, byKey)
}

// readChildren embeds rows in the parents, of which one may stand in several places.
func (w *batch) readChildren(parent *node, parentReader *reader, parents map[string][]*row) error {
	for position, n := range parent.children {
		if len(w.readers[n]) == 0 || len(parents) == 0 {
			continue
		}
		r, found, count := w.readers[n][0], map[string][]*row{}, 0
		query := schema.Query{
			From:  parentReader.table.Name.SQL() + " AS " + schema.Quote(parent.alias) + n.joinSQL(r.from),
			Parts: []schema.Part{w.part(parent, parentReader), {Alias: n.alias, Table: r.table, Values: r.values, Parents: true}},
			Order: strings.Join(qualifyAll(n.alias, r.table.Key()), ","), Limit: maxBatchRows + 1,
		}
		if n.through != nil {
			query.Parts = append(query.Parts, schema.Part{Alias: n.aliasOf(throughSide), Table: w.links[n], Key: n.join.up.lower, Parents: true})
		}
		for query.Keys = range slices.Chunk(slices.Collect(maps.Keys(parents)), 5*keysPerBatch) {
			err := w.run(query, func(result *schema.Result) error {
				holders := parents[string(result.Keys[0])]
				count++
				if count > maxBatchRows {
					return errBatchTooLarge
				} else if len(holders) == 0 || !n.embed.Many && len(holders[0].children[position]) > 0 { // the lowest key wins
					return nil
				}
				child, err := w.newRow(n, r, result)
				for _, holder := range holders {
					holder.children[position] = append(holder.children[position], child)
				}
				if len(n.children) > 0 {
					found[string(result.Keys[1])] = append(found[string(result.Keys[1])], child)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		if err := w.readChildren(n, r, found); err != nil {
			return err
		}
	}
	return nil
}

// A rendering is one document being written.
type rendering struct {
	booleans  []string
	out       []byte
	parents   [][]byte
	rejection string
}

func (w *batch) render(key string, root *row) Built {
	d := rendering{booleans: w.booleans}
	d.openObject(w.root(), root, "")
	if d.rejection != "" {
		return Built{Rejection: d.rejection}
	}
	if len(w.nodes) > 1 {
		slices.SortFunc(d.parents, bytes.Compare)
		d.parents = slices.CompactFunc(d.parents, bytes.Equal)
	}
	if !change.IsHashed([]byte(key)) {
		key = ""
	}
	return Built{Document: finish(d.out, bytes.Join(d.parents, []byte(",")), key)}
}

func (d *rendering) note(r *row) {
	if r.rejection != "" {
		d.rejection = r.rejection
	} else if len(d.out) > change.MaxRowBytes {
		d.rejection = fmt.Sprintf("the document is over the size limit of %d MiB", change.MaxRowBytes>>20)
	}
	for rest := r.parents; len(rest) > 0; {
		size := change.ValueSize(rest)
		d.parents, rest = append(d.parents, rest[:size]), rest[min(size+1, len(rest)):]
	}
}

func (d *rendering) isBoolean(path, name string) bool {
	return len(d.booleans) > 0 && slices.Contains(d.booleans, path+name)
}

// openObject writes all of a row's object but its closing brace.
func (d *rendering) openObject(n *node, r *row, path string) {
	d.note(r)
	d.out = append(d.out, '{')
	for i, value := range r.values {
		d.out = appendValue(append(separate(d.out), r.reader.members[i]...), value, d.isBoolean(path, r.reader.names[i]))
	}
	for position, child := range n.children {
		rows := r.children[position]
		if len(rows) > maxChildren {
			d.rejection = fmt.Sprintf("the document has too many children: %d in %q, where the limit is %d; narrow that embed with where",
				len(rows), path+child.embed.Name, maxChildren)
		}
		if d.rejection != "" {
			return
		}
		d.out = append(separate(d.out), child.member...)
		if child.embed.Many {
			d.out = append(d.out, '[')
		} else if len(rows) == 0 {
			d.out = append(d.out, "null"...)
		}
		for i, inner := range rows {
			if i > 0 {
				d.out = append(d.out, ',')
			}
			d.embed(child, inner, path)
		}
		if child.embed.Many {
			d.out = append(d.out, ']')
		}
	}
}

func (d *rendering) embed(n *node, r *row, path string) {
	switch {
	case n.embed.Value == "":
		d.openObject(n, r, path+n.embed.Name+".")
		d.out = append(d.out, '}')
	case len(r.values) == 0: // its column is optional, and missing
		d.out = append(d.out, "null"...)
	default:
		d.note(r)
		d.out = appendValue(d.out, r.values[0], d.isBoolean(path, n.embed.Name))
	}
}
