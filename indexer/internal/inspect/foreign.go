package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
	"tailrace/internal/finding"
)

// foreignSample is how many of another program's documents are compared with their rows.
const foreignSample = 200

// checkForeign says what taking over another program's index would change.
func (c *indexCheck) checkForeign(ctx context.Context, name string, index *engine.Index, count int) error {
	switch {
	case count == 0:
		c.findings.Pass("%s exists and is empty, so it will be used as it is", name)
	case c.rule.Adopt:
		c.findings.Pass("%s holds %d documents of another program, and will be adopted: stop that program first", name, count)
	default:
		c.findings.Add(finding.Problem, "choose another name, or add `adopt: true` if the changes below are wanted",
			"%s holds %d documents that another program wrote, and they would be replaced or removed", name, count)
	}
	obstacle, fix, err := routingObstacle(ctx, c.client, c.rule, name, index)
	switch {
	case err != nil:
		return err
	case obstacle != "":
		c.findings.Add(finding.Problem, fix, "routing: %s", obstacle)
	case count > 0 && c.rule.Routing == "":
		c.findings.Pass("routing: its documents can be written by id alone")
	}
	if drift.StorageOf(index, c.rule.Generated).Hides() {
		c.findings.Add(finding.Warning, "", "its mapping leaves fields out of _source, so `tailrace verify` and spot checks cannot compare them")
	}
	if c.bound == nil {
		return nil
	}
	if len(c.rule.Mapping)+len(c.rule.Settings) > 0 {
		c.findings.Add(finding.Warning, "tailrace reindex "+c.rule.Name+", once it runs", "the rule's mapping and settings do not change an index that exists")
	}
	have, _ := index.Mappings["properties"].(engine.Object)
	c.compareMapping(have, index.Mappings["dynamic"])
	if count == 0 {
		return nil
	}
	sample, err := c.client.Sample(ctx, name, foreignSample)
	if err != nil {
		return err
	}
	return c.compareSample(ctx, sample, c.bound.FormsUnder(have))
}

func (c *indexCheck) compareSample(ctx context.Context, sample []engine.Document, forms document.Forms) error {
	ids, sources := make([]string, len(sample)), make([]engine.Object, len(sample))
	for i, each := range sample {
		ids[i] = each.ID
		sources[i], _ = drift.Decode(each.Source).(engine.Object)
		if each.Version > uint64(time.Now().UnixMicro()) {
			c.findings.Add(finding.Problem, "give the rule a new name, so that Tailrace builds an index beside this one",
				"some documents have versions above Tailrace's, which are microseconds, so they could not be replaced")
		}
	}
	rowless, changes := 0, map[string]int{}
	var documents [][]byte
	err := c.bound.Build(ctx, ids, forms, func(_ []string, built []document.Built) error {
		for _, each := range built {
			documents = append(documents, each.Document)
			theirs := sources[0]
			sources = append(sources[1:], theirs) // after the last document, they are back in their order
			if each.Document == nil && each.Rejection == "" {
				rowless++
			} else if ours, ok := drift.Decode(each.Document).(engine.Object); ok {
				noteChanges(changes, theirs, ours)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if rowless == 0 {
		c.findings.Pass("ids: each of %d sampled documents has the id of a row", len(ids))
	} else {
		c.findings.Add(finding.Warning, c.idFix(ids, sources), "ids: %d of %d sampled documents have an id that no row would get, so adopt would remove them", rowless, len(ids))
	}
	c.compareRouting(sample, documents)
	c.compareFields(sources)
	for _, text := range slices.Sorted(maps.Keys(changes)) {
		c.findings.Add(finding.Warning, "", "values: adopt would change %s in %d of %d sampled documents", text, changes[text], len(ids)-rowless)
	}
	return nil
}

// compareRouting says whether the sampled documents are routed as the rule's own documents for their ids would be.
func (c *indexCheck) compareRouting(sample []engine.Document, documents [][]byte) {
	if c.rule.Routing == "" {
		return
	}
	differing := 0
	for i, ours := range documents {
		if routing, _ := c.bound.RoutingOf(ours); ours != nil && routing != sample[i].Routing {
			differing++
		}
	}
	if differing == 0 {
		c.findings.Pass("routing: the sampled documents are routed by %s", c.rule.Routing)
		return
	}
	c.findings.Add(finding.Warning, "if searches pass a routing value, make sure that it is the value of that field",
		"routing: %d of %d sampled documents are not routed by %s, so adopt would move them", differing, len(sample), c.rule.Routing)
}

// idFix looks for a field that each document's id repeats.
func (c *indexCheck) idFix(ids []string, sources []engine.Object) string {
	for _, field := range slices.Sorted(maps.Keys(sources[0])) {
		repeats := slices.EqualFunc(ids, sources, func(id string, source engine.Object) bool { return fmt.Sprint(source[field]) == id })
		if repeats && !slices.Equal(c.bound.Key(), []string{field}) {
			return fmt.Sprintf("their ids are the field %q: to keep them, add `id: [%[1]s]` to the rule", field)
		}
	}
	return "if they are most of the index, the removal is held until: tailrace resync " + c.rule.Name + " --allow-deletes"
}

func (c *indexCheck) compareFields(sources []engine.Object) {
	theirs := engine.Object{}
	for _, source := range sources {
		maps.Copy(theirs, source)
	}
	without := func(all, others engine.Object) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { _, has := others[name]; return has })
	}
	lost, added := without(theirs, c.wanted), without(c.wanted, theirs)
	lost = slices.DeleteFunc(lost, func(name string) bool { return slices.Contains(c.rule.Generated, name) })
	var renames []string
	for _, field := range lost {
		if at := slices.IndexFunc(added, func(ours string) bool { return looseName(ours) == looseName(field) }); at >= 0 {
			renames = append(renames, added[at]+": "+field)
		}
	}
	fix := "to keep one, add it under rename, fields or embed"
	if len(renames) > 0 {
		fix += ", such as `rename: {" + strings.Join(renames, ", ") + "}`"
	} else if len(lost) > 0 {
		fix += config.Nearest(lost[0], added)
	}
	if len(lost) > 0 {
		c.findings.Add(finding.Warning, fix, "fields: adopt would remove %s", strings.Join(lost, ", "))
	}
	if len(added) > 0 {
		c.findings.Add(finding.Warning, "to leave one out, list it under exclude", "fields: adopt would add %s", strings.Join(added, ", "))
	}
	if len(lost)+len(added) == 0 {
		c.findings.Pass("fields: the same")
	}
}

func looseName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// noteChanges counts the fields whose values differ, by their forms. The values themselves are row data.
func noteChanges(changes map[string]int, theirs, ours engine.Object) {
	for name, was := range theirs {
		if is, kept := ours[name]; kept && !drift.Same(was, is) {
			if from, to := formOf(was), formOf(is); from != to {
				changes[fmt.Sprintf("%s from %s to %s", name, from, to)]++
			} else {
				changes["the value of "+name]++
			}
		}
	}
}

func formOf(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return cmp.Or(dateForm(value), "text")
	case bool:
		return "a boolean"
	case []any:
		return "an array"
	case engine.Object:
		return "an object"
	}
	return "a number"
}
