package document

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

const (
	keysPerQuery = 5 * keysPerBatch
	// maxAncestors bounds the levels of a tree, each of which costs a query.
	maxAncestors = 1000
)

// A row is a selected one, with the rows that are embedded in it.
type row struct {
	reader  *reader
	values  [][]byte
	parents []byte
	// key is set if other rows are read for it. member is its name in an entry with a key, as JSON.
	key, member string
	children    [][]*row // by child node
	joined      [][]byte // the value for each of the reader's direct joins; nil for NULL
	// referring are rows that the document depends on, and of which it holds only the parent references.
	referring []*row
	rejection string
	// hidden is set for an ancestor that lacks a required embed.
	hidden bool
}

// A batch reads the rows of some documents from one snapshot.
type batch struct {
	*Bound
	db    schema.Database
	run   schema.Runner
	forms Forms
	bytes int
	limit int
	// ancestors has, for each entry with a tree, the parent of each row by the row's key.
	ancestors map[*node]map[string]*row

	*rowMemory
	document []byte // the one being rendered
}

func keysOf[T any](byKey map[string]T) []string { return slices.Collect(maps.Keys(byKey)) }

func (w *batch) newRow(n *node, r *reader, result *schema.Result) (*row, error) {
	made := &w.rows.take(1)[0]
	made.reader, made.children = r, w.lists.take(len(n.children))
	if result.Unreadable != nil {
		made.rejection = result.Unreadable.Error()
	}
	if n.parent != nil && n.hasRowsBelow() {
		made.key = string(result.Keys[1])
	}
	w.bytes += len(result.Parents)
	for _, value := range result.Values[:len(r.values)] {
		w.bytes += len(value)
	}
	if w.bytes > w.limit {
		return nil, errBatchTooLarge
	}
	made.values, made.parents = w.keep(result.Values[:len(r.values)]), w.data.clone(result.Parents)
	made.joined = w.keep(result.Keys[len(result.Keys)-len(r.directJoins):])
	return made, nil
}

func (w *batch) readRoots(r *reader, keys []string) (map[string]*row, error) {
	n, found, count := w.root(), make(map[string]*row, len(keys)), 0
	query := w.queryOf(n, nil, r)
	query.Keys, query.Limit, query.Reserve = keys, len(keys), w.tablesWith(r)
	if w.compiled { // a key may have several rows
		query.Limit += keysPerBatch
	}
	err := w.run(query, func(result *schema.Result) (err error) {
		count++
		if first := found[string(result.Keys[0])]; first != nil {
			first.rejection = "the query gives more than one row for this id: group the rows by the id, or embed the table that has several"
			return nil
		}
		found[string(result.Keys[0])], err = w.newRow(n, r, result)
		return err
	})
	if err == nil && w.compiled && count == query.Limit && len(keys) > 1 {
		err = errBatchTooLarge
	}
	byKey, roots := make(map[string][]*row, len(found)), make([]*row, 0, len(found))
	for key, root := range found {
		roots = append(roots, root)
		byKey[key] = slices.Clip(roots[len(roots)-1:])
	}
	if err == nil && w.compiled {
		err = w.readReferences(r.statement, byKey)
	}
	if err != nil {
		return nil, err
	}
	return found, w.readChildren(n, r, byKey)
}

// readChildren embeds rows in the parents, of which one may stand in several places.
func (w *batch) readChildren(parent *node, parentReader *reader, parents map[string][]*row) error {
	for position, n := range parent.shownChildren() {
		if len(w.readers[n]) == 0 || len(parents) == 0 {
			continue
		}
		r, found := w.readers[n][0], map[string][]*row{}
		if w.compiled {
			r = parentReader.inner[position]
		}
		read := w.readJoined
		if parentReader.directJoinOf(n) >= 0 {
			read = w.readDirectly
		}
		groups, err := read(n, parentReader, r, position, parents)
		for _, rows := range groups {
			for i := 0; i < len(rows) && n.hasRowsBelow(); i++ {
				found[rows[i].key] = append(found[rows[i].key], rows[i])
			}
		}
		if err == nil && w.compiled {
			err = w.readReferences(r.statement, parents)
		}
		if err == nil && r.ancestors != nil {
			err = w.readAncestors(n, r, found)
		}
		if err == nil {
			err = w.readChildren(n, r, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readJoined has MySQL join an entry's rows to their parents. It embeds them, and gives them by the key of their parent.
func (w *batch) readJoined(n *node, parentReader, r *reader, position int, parents map[string][]*row) (map[string][]*row, error) {
	byParent, err := w.readEntry(n, r, w.queryOf(n, parentReader, r), keysOf(parents))
	for key, rows := range byParent {
		for _, holder := range parents[key] {
			holder.children[position] = rows
		}
	}
	return byParent, err
}

// readEntry gives an embed's rows by the key that they were looked for with. It keeps only those that can be in a document.
func (w *batch) readEntry(n *node, r *reader, query schema.Query, keys []string) (map[string][]*row, error) {
	e, limit := &n.embed, n.embed.Limit
	if !e.Many {
		limit = 1
	}
	distinct := e.Distinct && e.Many && e.Ancestors == ""
	if distinct && n.hasRowsBelow() { // only whole elements can be compared, and so counted
		distinct, limit = false, 0
	}
	if readsAll := e.Key != "" || e.Distinct && e.Many || !w.compiled && !e.Many; !readsAll {
		// One row over the limit of an array shows that the document has to be parked.
		return w.readFirst(query, keys, cmp.Or(limit, config.MaxArrayRows+1), func(result *schema.Result) (*row, error) { return w.newRow(n, r, result) })
	}
	type group struct{ parent, member string }
	type element struct {
		group
		values string
	}
	found, counts, seen, total := map[string][]*row{}, map[group]int{}, map[element]bool{}, 0
	take := func(result *schema.Result) error {
		g := group{parent: string(result.Keys[0])}
		if e.Key != "" {
			g.member = memberName(result.Values[len(r.values)])
		}
		var whole element
		if distinct {
			whole = element{g, string(bytes.Join(result.Values, []byte(",")))}
		}
		unwanted := e.Key != "" && g.member == "" || limit > 0 && counts[g] == limit || seen[whole]
		if !unwanted || !w.compiled {
			total++
		}
		if total > maxBatchRows {
			return errBatchTooLarge
		} else if unwanted {
			return nil
		}
		child, err := w.newRow(n, r, result)
		if err != nil {
			return err
		}
		child.member, found[g.parent], seen[whole] = g.member, append(found[g.parent], child), distinct
		counts[g]++
		return nil
	}
	query.Limit = maxBatchRows + 1
	if w.compiled { // any number of rows may be passed over
		query.Limit = math.MaxInt
	}
	for query.Keys = range slices.Chunk(keys, keysPerQuery) {
		if err := w.run(query, take); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// memberName gives a value as a JSON string, or "" for NULL.
func memberName(value []byte) string {
	switch {
	case string(value) == "null":
		return ""
	case value[0] == '"':
		return string(value)
	}
	name := memberOf(string(value))
	return string(name[:len(name)-1])
}

// readFirst gives the first rows of each key, up to a limit.
//
// MySQL has no LIMIT for each key, and one key may have a million rows. So it reads a bounded number of rows for all keys
// together. If that is not all of them, the keys that have reached the limit are done, and it reads the rest again in
// smaller groups. For one key, the query's own LIMIT is enough.
func (w *batch) readFirst(query schema.Query, keys []string, limit int, convert func(*schema.Result) (*row, error)) (map[string][]*row, error) {
	const spareRows, groups = 20_000, 4
	found, kept := make(map[string][]*row, len(keys)), 0
	for pending := slices.Collect(slices.Chunk(keys, keysPerQuery)); len(pending) > 0; pending = pending[1:] {
		query.Keys, query.Limit = pending[0], limit
		if len(query.Keys) > 1 {
			query.Limit = min(limit*len(query.Keys)+spareRows, maxBatchRows+1)
		}
		count, key, rows := 0, "", []*row(nil)
		err := w.run(query, func(result *schema.Result) error {
			count++
			if count == 1 || key != string(result.Keys[0]) { // the rows of a key usually come together
				key = string(result.Keys[0])
				rows = found[key]
			}
			if len(rows) == limit {
				return nil
			}
			made, err := convert(result)
			rows = append(rows, made)
			found[key] = rows
			kept++
			if kept > maxBatchRows {
				return errBatchTooLarge
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if count < query.Limit || len(query.Keys) == 1 {
			continue
		}
		unfinished := slices.DeleteFunc(slices.Clone(query.Keys), func(key string) bool { return len(found[key]) == limit })
		for _, key := range unfinished {
			kept -= len(found[key])
			delete(found, key)
		}
		pending = slices.AppendSeq(pending, slices.Chunk(unfinished, len(unfinished)/groups+1))
	}
	return found, nil
}

// readAncestors reads the tree above an entry's rows, level by level, and adds its rows to found.
func (w *batch) readAncestors(n *node, r *reader, found map[string][]*row) error {
	parentOf, read := map[string]*row{}, map[string]*row{}
	w.ancestors[n] = parentOf
	for level, depth := keysOf(found), 0; len(level) > 0; depth++ {
		if depth > maxAncestors || len(read) > maxBatchRows {
			return errBatchTooLarge
		}
		parents, err := w.readFirst(r.ancestors.query, level, 1, func(result *schema.Result) (*row, error) {
			hidden := len(result.Values) > len(r.values) && string(result.Values[len(r.values)]) != "1"
			ancestor, err := w.newRow(n, r, result)
			if err == nil {
				ancestor.hidden = hidden
			}
			return ancestor, err
		})
		if err != nil {
			return err
		}
		level = nil
		for key, rows := range parents {
			parent := rows[0]
			if read[parent.key] == nil {
				if found[parent.key] == nil {
					level = append(level, parent.key)
				}
				read[parent.key], found[parent.key] = parent, append(found[parent.key], parent)
			}
			parentOf[key] = read[parent.key]
		}
	}
	return w.readReferences(r.ancestors, found)
}
