package fakesearch

import (
	"fmt"
	"net/http"
	"strings"
)

// replicas counts those that the index asks for. They stay unassigned, since there is only one node.
func (x *index) replicas() int {
	replicas, _ := x.settings["index.number_of_replicas"].integer()
	return int(replicas)
}

func recoveries(r *request) ([]byte, *failure) {
	indexes, failed := r.targets()
	out := []byte{'{'}
	for _, x := range indexes {
		const format = `{"shards":[{"id":0,"type":%q,"stage":"DONE","primary":true,"start_time_in_millis":%d}]}`
		out = fmt.Appendf(appendName(out, x.name), format, x.recovery, x.recoveredAt)
	}
	return append(out, '}'), failed
}

func refreshStats(r *request) ([]byte, *failure) {
	indexes, failed := r.targets()
	var refreshes int64
	for _, x := range indexes {
		refreshes += x.shard.refreshes
	}
	return fmt.Appendf(nil, `{"_all":{"primaries":{"refresh":{"external_total":%d}}}}`, refreshes), failed
}

func health(r *request) ([]byte, *failure) {
	const format = `{"status":%q,"number_of_data_nodes":1,"initializing_shards":0,"unassigned_shards":%d}`
	endpoint, list, hasList := strings.Cut(r.argument, "/")
	if endpoint != "health" {
		return nil, unsupported("this endpoint")
	}
	indexes := r.cluster.indexes
	if hasList {
		var failed *failure
		indexes, failed = r.cluster.resolve(list, false)
		if failed != nil { // a real engine first waits 30 seconds for the index
			return nil, &failure{http.StatusRequestTimeout, "timeout_exception", failed.reason}
		}
	}
	unassigned, color := 0, "green"
	for _, x := range indexes {
		unassigned += x.replicas()
	}
	if unassigned > 0 {
		color = "yellow"
	}
	return fmt.Appendf(nil, format, color, unassigned), nil
}

func nodeInfo(*request) ([]byte, *failure) {
	return []byte(`{"nodes":{"fake":{"version":"8.19.0"}}}`), nil
}

// simulateTemplate checks a template's definition.
func simulateTemplate(r *request) ([]byte, *failure) {
	if r.argument != "_simulate" {
		return nil, unsupported("index templates")
	}
	_, failed := parseIndex("", r.body.get("template"))
	return []byte("{}"), failed
}

func noTemplates(*request) ([]byte, *failure) { return []byte("{}"), nil }

func hasPrivileges(*request) ([]byte, *failure) {
	return nil, illegalArgument("no handler found for this uri, since security is off")
}
