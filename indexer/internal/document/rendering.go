package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A rendering is one document being written.
type rendering struct {
	booleans  []string
	ancestors map[*node]map[string]*row
	out       []byte
	parents   [][]byte
	rejection string
}

func (w *batch) render(key string, root *row) Built {
	d := rendering{booleans: w.forms.Booleans, ancestors: w.ancestors, out: w.document[:0]}
	d.openObject(w.root(), root, "")
	if d.rejection != "" {
		return Built{Rejection: d.rejection}
	}
	d.out = w.appendOrigin(d.out, w.originOf(root))
	if len(w.nodes) > 1 || w.compiled {
		slices.SortFunc(d.parents, bytes.Compare)
		d.parents = slices.CompactFunc(d.parents, bytes.Equal)
	}
	if w.compiled {
		d.parents = capReferences(d.parents)
	}
	if !change.IsHashed([]byte(key)) {
		key = ""
	}
	w.document = finish(d.out, bytes.Join(d.parents, []byte(",")), key)
	if len(w.forms.Points) > 0 {
		return Built{Document: appendWithPoints(nil, w.document, "", w.forms.Points), Unordered: w.unordered}
	}
	return Built{Document: bytes.Clone(w.document), Unordered: w.unordered}
}

// originOf names the table that a root row is from.
func (w *batch) originOf(root *row) schema.Name {
	if tenant, isTenant := w.db.(*tenantDatabase); isTenant {
		return tenant.tenant.Root
	} else if root.reader.table.Name == queryResult {
		return w.Table()
	}
	return root.reader.table.Name
}

func (d *rendering) note(r *row) {
	if r.rejection != "" {
		d.rejection = r.rejection
	} else if len(d.out) > change.MaxRowBytes {
		d.rejection = fmt.Sprintf("the document is over the size limit of %d MiB", change.MaxRowMiB)
	}
	for rest := r.parents; len(rest) > 0; {
		size := change.ValueSize(rest)
		d.parents, rest = append(d.parents, rest[:size]), rest[min(size+1, len(rest)):]
	}
	for _, other := range r.referring {
		d.note(other)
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
		if d.rejection != "" {
			return
		}
		d.out = append(separate(d.out), child.member...)
		if child.embed.Key != "" {
			d.members(child, r.children[position], path+child.embed.Name)
		} else {
			d.entry(child, r.children[position], path, child.embed.Name)
		}
	}
}

// members writes an entry with a key, as an object.
func (d *rendering) members(n *node, rows []*row, path string) {
	byMember := map[string][]*row{}
	for _, r := range rows {
		byMember[r.member] = append(byMember[r.member], r)
	}
	d.out = append(d.out, '{')
	for _, member := range slices.Sorted(maps.Keys(byMember)) {
		var name string
		_ = json.Unmarshal([]byte(member), &name) // memberName has made it
		d.out = append(append(separate(d.out), member...), ':')
		d.entry(n, byMember[member], path+".", name)
	}
	d.out = append(d.out, '}')
}

// entry writes the array or the one element that rows give. Its field is path and name together.
func (d *rendering) entry(n *node, rows []*row, path, name string) {
	switch {
	case n.embed.Many:
		d.array(n, rows, path, name)
	case len(rows) == 0:
		d.out = append(d.out, "null"...)
	default:
		d.element(n, rows[0], path, name)
	}
}

func (d *rendering) array(n *node, rows []*row, path, name string) {
	e, count := &n.embed, 0
	if e.Ancestors != "" {
		rows = d.withAncestors(n, rows)
	}
	var seen map[string]bool
	if e.Distinct {
		seen = map[string]bool{}
	}
	d.out = append(d.out, '[')
	for _, r := range rows {
		if d.rejection != "" || count == e.Limit && e.Limit > 0 && e.Ancestors == "" {
			break
		}
		before := len(d.out)
		d.out = separate(d.out)
		start := len(d.out)
		d.element(n, r, path, name)
		if seen[string(d.out[start:])] {
			d.out = d.out[:before]
			continue
		}
		if e.Distinct {
			seen[string(d.out[start:])] = true
		}
		count++
	}
	d.out = append(d.out, ']')
	if count > config.MaxArrayRows {
		d.rejection = fmt.Sprintf("the document has too many children: at least %d in %q, where the limit is %d; narrow that embed with where or limit, or count them with aggregate",
			count, path+name, config.MaxArrayRows)
	}
}

// withAncestors puts each row's ancestors after it, the nearest first. A cycle ends the chain.
func (d *rendering) withAncestors(n *node, rows []*row) (all []*row) {
	for _, r := range rows {
		for chain := map[string]bool{}; r != nil && !chain[r.key]; r = d.ancestors[n][r.key] {
			chain[r.key] = true
			if r.hidden { // the document still depends on it
				d.note(r)
			} else {
				all = append(all, r)
			}
		}
	}
	return all
}

func (d *rendering) element(n *node, r *row, path, name string) {
	switch {
	case !n.isValue():
		d.openObject(n, r, path+name+".")
		d.out = append(d.out, '}')
	case len(r.values) == 0: // its column is optional, and missing
		d.out = append(d.out, "null"...)
	default:
		d.note(r)
		d.out = appendValue(d.out, r.values[0], d.isBoolean(path, name))
	}
}
