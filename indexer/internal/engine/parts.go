package engine

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
)

var (
	errReplyTooLarge = errors.New("the search engine's answer is over 256 MiB")
	errTimedOut      = errors.New("a search timed out")
)

// InParts reads for all the items at once, and for fewer at a time if that may be too much for the engine. Otherwise the
// same request would be retried for ever.
func InParts(ctx context.Context, items []string, read func(some []string) error) error {
	for size := len(items); len(items) > 0; {
		some := items[:min(size, len(items))]
		switch err := read(some); {
		case err == nil:
			items = items[len(some):]
		case len(some) > 1 && ctx.Err() == nil && mayBeTooMuch(err):
			size = max(1, len(some)/8)
		default:
			return err
		}
	}
	return nil
}

// resultWindow finds the index's max_result_window in the refusal of a search or of a scroll that asks for more hits.
var resultWindow = regexp.MustCompile(`size must be less than or equal to: \[([1-9]\d{0,8})\]`)

// withinResultWindow searches for that many hits, or for as many as the index allows. It gives the size that it has used.
func withinResultWindow(size int, search func(size int) error) (int, error) {
	err := search(size)
	if refusal, refused := errors.AsType[*Error](err); refused {
		if match := resultWindow.FindStringSubmatch(refusal.Explain()); match != nil {
			size, _ = strconv.Atoi(match[1]) // nine digits always fit
			err = search(size)
		}
	}
	return size, err
}

// mayBeTooMuch leaves out the failures that no smaller request would get past: of the network, the login or the index.
func mayBeTooMuch(err error) bool {
	if refusal, refused := errors.AsType[*Error](err); refused {
		return !slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusServiceUnavailable}, refusal.Status)
	}
	return errors.Is(err, errReplyTooLarge) || errors.Is(err, errTimedOut) || errors.Is(err, context.DeadlineExceeded)
}
