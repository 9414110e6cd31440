package fakesearch

import (
	"maps"
	"net/http"
	"slices"
)

// changeAliases applies all of its actions or none. The exception is the removal of an alias that does not exist, which
// is reported and skipped.
func changeAliases(r *request) ([]byte, *failure) {
	// The actions are tried on copies, which share their documents with the real indexes.
	var trial cluster
	for _, x := range r.cluster.indexes {
		trial.indexes = append(trial.indexes, new(*x))
	}
	applied, skipped := 0, 0
	for action := range r.body.get("actions").elements() {
		found, failed := applyAliasAction(&trial, action)
		switch {
		case failed != nil:
			return nil, failed
		case found:
			applied++
		default:
			skipped++
		}
	}
	if applied == 0 {
		return nil, &failure{http.StatusNotFound, "aliases_not_found_exception", "aliases missing"}
	}
	if failed := checkAliases(trial.indexes); failed != nil {
		return nil, failed
	}
	r.cluster.indexes = trial.indexes
	r.cluster.changed()
	if skipped > 0 {
		return []byte(`{"acknowledged":true,"errors":true}`), nil
	}
	return []byte(`{"acknowledged":true,"errors":false}`), nil
}

func applyAliasAction(c *cluster, action value) (found bool, failed *failure) {
	verb, options := action.sole()
	if failed := options.allow("index", "alias", "is_write_index"); failed != nil {
		return false, failed
	}
	name, alias := options.get("index").String(), options.get("alias").String()
	x := c.named(name)
	if x == nil && c.isAlias(name) {
		return false, needsConcreteIndex(name)
	}
	if x == nil {
		return false, noSuchIndex(name)
	}
	switch string(verb) {
	case "add":
		x.aliases = union(x.aliases, map[string]value{alias: appendFilteredObject(nil, options, []string{"is_write_index"})})
	case "remove":
		if x.aliases[alias] == nil {
			return false, nil
		}
		x.aliases = maps.Clone(x.aliases)
		delete(x.aliases, alias)
	case "remove_index":
		c.remove(x)
	default:
		return false, unsupported("the alias action %s", []byte(action))
	}
	return true, nil
}

// checkAliases fails if an alias has the name of an index, or more than one write index.
func checkAliases(indexes []*index) *failure {
	hasWriteIndex := map[string]bool{}
	for _, x := range indexes {
		for _, alias := range slices.Sorted(maps.Keys(x.aliases)) {
			if slices.ContainsFunc(indexes, func(other *index) bool { return other.name == alias }) {
				return badRequest("invalid_alias_name_exception", "Invalid alias name [%s]: an index or data stream exists with the same name as the alias", alias)
			}
			if string(x.aliases[alias].get("is_write_index")) != "true" {
				continue
			}
			if hasWriteIndex[alias] {
				return &failure{http.StatusInternalServerError, "illegal_state_exception", "alias [" + alias + "] has more than one write index"}
			}
			hasWriteIndex[alias] = true
		}
	}
	return nil
}
