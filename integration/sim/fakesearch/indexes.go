package fakesearch

import (
	"maps"
	"strings"
)

func getIndexes(r *request) ([]byte, *failure) {
	indexes, failed := r.targets()
	if failed != nil {
		return nil, failed
	}
	out := append(make([]byte, 0, 2048), '{')
	for _, x := range indexes {
		out = appendObject(append(appendName(out, x.name), `{"aliases":`...), x.aliases)
		out = appendName(x.mapping.appendTo(appendName(out, "mappings")), "settings")
		if r.parameter("flat_settings") == "true" {
			out = appendObject(out, x.settings)
		} else {
			out = x.settings.appendNested(out)
		}
		out = append(out, '}')
	}
	return append(out, '}'), nil
}

// parseIndex reads the settings, mappings and aliases of an index that is yet to be created.
func parseIndex(name string, definition value) (x *index, failed *failure) {
	if failed := definition.allow("settings", "mappings", "aliases"); failed != nil {
		return nil, failed
	}
	x = &index{name: name, aliases: map[string]value{}}
	x.settings, failed = x.settings.with(definition.get("settings"))
	if failed != nil {
		return nil, failed
	}
	for alias, options := range definition.get("aliases").members() {
		if failed := options.allow("is_write_index"); failed != nil {
			return nil, failed
		}
		x.aliases[string(alias)] = options
	}
	x.mapping, failed = emptyMapping.with(definition.get("mappings"))
	return x, failed
}

func createIndex(r *request) ([]byte, *failure) {
	x, failed := parseIndex(r.target, r.body)
	if failed != nil {
		return nil, failed
	}
	return acknowledged, r.cluster.add(x, r.now)
}

func deleteIndexes(r *request) ([]byte, *failure) {
	for name := range strings.SplitSeq(r.target, ",") {
		if strings.Contains(name, "*") {
			return nil, illegalArgument("Wildcard expressions or all indices are not allowed")
		}
		if r.cluster.isAlias(name) {
			return nil, needsConcreteIndex(name)
		}
	}
	indexes, failed := r.targets()
	for _, x := range indexes {
		r.cluster.remove(x)
	}
	return acknowledged, failed
}

func needsConcreteIndex(alias string) *failure {
	return illegalArgument("The provided expression [%s] matches an alias, specify the corresponding concrete indices instead.", alias)
}

func cloneIndex(r *request) ([]byte, *failure) {
	original := r.cluster.named(r.target)
	if original == nil {
		return nil, noSuchIndex(r.target)
	}
	if failed := r.body.allow("settings"); failed != nil {
		return nil, failed
	}
	if original.blocked(writeBlock) == nil {
		return nil, badRequest("illegal_state_exception", "index %s must be read-only to resize index", r.target)
	}
	inherited := maps.Clone(original.settings)
	delete(inherited, "index.number_of_replicas")
	changed, failed := inherited.with(r.body.get("settings"))
	if failed != nil {
		return nil, failed
	}
	if changed[writeBlock.setting] == nil { // a real engine reports the block that the request lifted as null
		changed[writeBlock.setting] = value("null")
	}
	clone := &index{name: r.argument, mapping: original.mapping, settings: changed, shard: original.shard.copyFiles()}
	for id, d := range original.shard.current {
		moved := *d
		moved.index = clone.name
		clone.shard.current[id] = &moved
	}
	failed = r.cluster.add(clone, r.now)
	clone.recovery = "LOCAL_SHARDS"
	return acknowledged, failed
}

func refresh(r *request) ([]byte, *failure) {
	indexes, failed := r.targets()
	if failed != nil {
		return nil, failed
	}
	copies := 0
	for _, x := range indexes {
		x.shard.refresh()
		copies += 1 + x.replicas()
	}
	return append(appendShards(append(make([]byte, 0, 64), '{'), copies, len(indexes)), '}'), nil
}

func appendShards(out []byte, total, successful int) []byte {
	out = appendNumber(append(appendName(out, "_shards"), '{'), "total", total)
	return append(appendNumber(out, "successful", successful), `,"failed":0}`...)
}
