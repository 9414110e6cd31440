package engine

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/cause"
)

// A requestKind says what a request holds, and so what the engine's refusal of it may quote.
type requestKind int

const (
	dataRequest       requestKind = iota // documents, ids or search terms
	bareRequest                          // only names of indexes
	definitionRequest                    // mappings, settings or aliases
)

func kindOf(method, path string, hasBody bool) requestKind {
	switch {
	case strings.Contains(path, "/_doc/"):
		return dataRequest
	case !hasBody:
		return bareRequest
	case method == http.MethodPut, path == "/_aliases", strings.HasPrefix(path, "/_index_template/"):
		return definitionRequest
	}
	return dataRequest
}

// harmlessTypes are the errors whose reasons never quote a request.
var harmlessTypes = []string{
	"cluster_block_exception", "index_closed_exception", "index_not_found_exception", "invalid_index_name_exception",
	"security_exception", "master_not_discovered_exception", "cluster_manager_not_discovered_exception",
}

var (
	missingPipeline = regexp.MustCompile(`^pipeline with id \[[^\]]*\] does not exist`)
	noWriteIndex    = regexp.MustCompile(`^no write index is defined for alias \[[^\]]*\]`)
)

// publicWords gives those of the engine's words that are known to hold no row data.
func (e *Error) publicWords() string {
	if e.request != dataRequest || e.fromGateway {
		return e.Explain()
	}
	reason := missingPipeline.FindString(e.Reason) + noWriteIndex.FindString(e.Reason)
	if slices.Contains(harmlessTypes, e.Type) {
		reason = e.Reason
	}
	if reason == "" {
		return e.Type
	}
	return (&Error{Type: e.Type, Reason: reason}).Explain()
}

// Party says that the error is the engine's.
func (*Error) Party() cause.Party { return cause.Engine }

const (
	closedFix  = "open the index with POST /INDEX/_open"
	blockedFix = "free disk space on the engine's nodes if that is why it is blocked, and set the index.blocks or cluster.blocks setting to null"
	shardsFix  = "bring back the node that holds the shard; GET /_cluster/allocation/explain says what is missing"
)

// Fix says what an operator can do about the error, or is empty if the error does not tell.
func (e *Error) Fix() string {
	switch {
	case missingPipeline.MatchString(e.Reason):
		return "create that ingest pipeline, or remove it from the index's default_pipeline and final_pipeline settings"
	case noWriteIndex.MatchString(e.Reason):
		return "point that alias at one index only"
	case e.Type == "index_closed_exception":
		return closedFix
	case e.Type == "cluster_block_exception":
		return blockedFix
	case e.Type == "unavailable_shards_exception", e.Type == "no_shard_available_action_exception":
		return shardsFix
	case e.Status == http.StatusTooManyRequests:
		return "give the search engine more capacity"
	case e.Status >= http.StatusInternalServerError:
		return "check the search engine's health and its log, and any proxy in front of it"
	case e.request == definitionRequest && strings.Contains(e.Reason, "shards open"):
		return "delete indexes that are not needed, or raise cluster.max_shards_per_node"
	case e.request == definitionRequest && e.Status == http.StatusBadRequest:
		return "correct mapping and settings in the index's rule and run `tailrace reload`, or correct the index template that matches its name"
	}
	return ""
}
