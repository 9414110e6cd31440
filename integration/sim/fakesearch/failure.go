package fakesearch

import (
	"fmt"
	"net/http"
)

// A failure is the engine's refusal of a request or of one item.
type failure struct {
	status       int
	kind, reason string
}

const unsupportedKind = "unsupported_by_the_fake"

func badRequest(kind, format string, arguments ...any) *failure {
	return &failure{http.StatusBadRequest, kind, fmt.Sprintf(format, arguments...)}
}

func illegalArgument(format string, arguments ...any) *failure {
	return badRequest("illegal_argument_exception", format, arguments...)
}

// unsupported refuses something that the fake does not model.
func unsupported(format string, arguments ...any) *failure {
	return badRequest(unsupportedKind, format, arguments...)
}

func noSuchIndex(name string) *failure {
	return &failure{http.StatusNotFound, "index_not_found_exception", "no such index [" + name + "]"}
}

// injected is the failure that a real engine gives with the status that Options.RejectItem chose.
func injected(status int) *failure {
	kind := "exception"
	switch status {
	case http.StatusBadRequest:
		kind = "document_parsing_exception"
	case http.StatusTooManyRequests:
		kind = "es_rejected_execution_exception"
	case http.StatusServiceUnavailable:
		kind = "unavailable_shards_exception"
	}
	return &failure{status, kind, "the simulator refused this item"}
}

// appendTo appends the member "error" of a reply.
func (f *failure) appendTo(out []byte) []byte {
	out = appendString(append(out, `"error":{"type":`...), f.kind)
	return append(appendString(append(out, `,"reason":`...), f.reason), '}')
}
