// Package ingest reads the definitions of ingest pipelines, to tell what they may do to a document.
package ingest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// An Effect is what some pipelines, and those that they call, may do.
type Effect struct {
	// Moves names the metadata that they set, so that a document is not where a request by its id looks: "_routing",
	// "_id", "_index" or nothing. Pipeline is the one that sets it.
	Moves, Pipeline string
	// Missing names a pipeline of the index that does not exist. One that is only called may be optional, and does not count.
	Missing string
	// Drops is set if they may discard a document.
	Drops bool
	// words are all that their definitions mention.
	words map[string]bool
	// outputs are the paths of the fields that they are known to set.
	outputs []string
	// Unread is set if the user may not read the definitions, so that the rest is a guess.
	Unread bool
}

// maxPipelines bounds how many are read for one index.
const maxPipelines = 100

var (
	// scriptSets matches ctx._routing = and ctx['_routing'] =, and the same through metadata(), but not a comparison.
	scriptSets = regexp.MustCompile(`(?:ctx|metadata\(\))(?:\.|\[['"])_?(routing|id|index)(?:['"]\])?\s*\+?=[^=]`)
	// scriptAssigns matches ctx.field = and ctx['field'] =.
	scriptAssigns = regexp.MustCompile(`ctx(?:\.|\[['"])([\w.]+)(?:['"]\])?\s*=[^=]`)
	word          = regexp.MustCompile(`[\pL\pN_]+`)
	placement     = []string{"_routing", "_id", "_index"}
)

// Inspect reads the named pipelines. load gives a definition, or nil for a pipeline that does not exist.
func Inspect(names []string, load func(name string) (map[string]any, error)) (Effect, error) {
	r := reader{Effect: Effect{words: map[string]bool{}}, names: slices.Clone(names)}
	for i := 0; i < len(r.names) && i < maxPipelines; i++ { // visit adds the pipelines that this one calls
		r.current = r.names[i]
		definition, err := load(r.current)
		if err != nil {
			return Effect{}, err
		}
		if definition == nil && i < len(names) {
			r.Missing = r.current
		}
		r.visit("", definition["processors"])
		r.visit("", definition["on_failure"])
	}
	return r.Effect, nil
}

// Mentions reports whether a definition names the field, or an object around it. Only then can they change it.
func (e Effect) Mentions(path string) bool {
	return slices.ContainsFunc(word.FindAllString(path, -1), func(part string) bool { return e.words[part] })
}

// Adds reports whether they are known to set the field, or a field inside it.
func (e Effect) Adds(path string) bool {
	return slices.ContainsFunc(e.outputs, func(output string) bool { return strings.HasPrefix(output+".", path+".") })
}

// outputsOf lists the fields that one part of a definition sets. kind is the key that the part stands under.
func outputsOf(kind string, options map[string]any) (paths []string) {
	values := []any{options["target_field"], options["output_field"]}
	switch kind {
	case "set", "append":
		values = append(values, options["field"])
	case "inference": // where Elasticsearch puts the result and the model's name by default
		values = append(values, "ml.inference", "model_id")
	case "text_embedding", "sparse_encoding", "text_chunking": // OpenSearch's map each input to its output
		outputs, _ := options["field_map"].(map[string]any)
		values = slices.AppendSeq(values, maps.Values(outputs))
	case "script":
		source, _ := options["source"].(string)
		for _, match := range scriptAssigns.FindAllStringSubmatch(source, -1) {
			values = append(values, match[1])
		}
	}
	for _, value := range values {
		if path, isText := value.(string); isText {
			paths = append(paths, path)
		}
	}
	return paths
}

type reader struct {
	Effect
	names   []string // of the pipelines that are known to run
	current string
}

// visit takes one value of a definition, with the key that it stands under.
func (r *reader) visit(key string, value any) {
	switch value := value.(type) {
	case string:
		for _, each := range word.FindAllString(value, -1) {
			r.words[each] = true
		}
	case []any:
		for _, item := range value {
			r.visit(key, item)
		}
	case map[string]any:
		r.processor(key, value)
		r.outputs = append(r.outputs, outputsOf(key, value)...)
		for _, inner := range slices.Sorted(maps.Keys(value)) {
			r.visit(inner, value[inner])
		}
	}
}

func (r *reader) processor(kind string, options map[string]any) {
	written, _ := options["target_field"].(string)
	if written == "" {
		written, _ = options["field"].(string)
	}
	switch kind {
	case "pipeline":
		if name, _ := options["name"].(string); name != "" && !slices.Contains(r.names, name) {
			r.names = append(r.names, name)
		}
	case "drop":
		r.Drops = true
	case "reroute", "date_index_name":
		written = "_index"
	case "script":
		source, _ := options["source"].(string)
		// ctx.id is an ordinary field, and metadata().id is the document's id.
		for _, match := range scriptSets.FindAllStringSubmatch(source, -1) {
			if strings.Contains(match[0], "_"+match[1]) || strings.HasPrefix(match[0], "metadata") {
				written = "_" + match[1]
			}
		}
	}
	if r.Moves == "" && slices.Contains(placement, written) {
		r.Moves, r.Pipeline = written, r.current
	}
}
