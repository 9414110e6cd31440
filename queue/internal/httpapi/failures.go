package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"tailrace/queue/internal/group"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
	"tailrace/queue/internal/wire"
)

// ErrUnreachable means that the broker did not answer, or is stopping.
var ErrUnreachable = errors.New("the broker is unreachable")

// failures gives each error its code and status, for the server and back again for the client.
var failures = []struct {
	err    error
	code   string
	status int
}{
	{record.ErrInvalid, "invalid", http.StatusBadRequest},
	{store.ErrNotFound, "not_found", http.StatusNotFound},
	{group.ErrConflict, "conflict", http.StatusConflict},
	{group.ErrLeaseLost, "lease_lost", http.StatusGone},
	{group.ErrGroupExpired, "group_expired", http.StatusGone},
	{record.ErrTooLarge, "too_large", http.StatusRequestEntityTooLarge},
	{record.ErrDamaged, "damaged", http.StatusInternalServerError},
}

func describeFailure(err error) (int, wire.Failure) {
	for _, f := range failures {
		if errors.Is(err, f.err) {
			return f.status, wire.Failure{Code: f.code, Message: err.Error()}
		}
	}
	return http.StatusServiceUnavailable, wire.Failure{Code: "unavailable", Message: err.Error()}
}

// A remoteError has the broker's words, and the identity of the error that it had there.
type remoteError struct {
	kind    error
	message string
}

func (e remoteError) Error() string { return e.message }

func (e remoteError) Unwrap() error { return e.kind }

func (c *Client) failure(status int, body []byte) error {
	var failure wire.Failure
	if json.Unmarshal(body, &failure) != nil || failure.Message == "" {
		failure.Message = strings.ToLower(http.StatusText(status))
	}
	for _, known := range failures {
		if known.code == failure.Code {
			return remoteError{known.err, failure.Message}
		}
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the broker at %s refuses the token (%s); give the one in its configuration as %s",
			c.base.Host, failure.Message, cmp.Or(c.credentials.Setting, "token"))
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return fmt.Errorf("%w at %s: %s", ErrUnreachable, c.base.Host, failure.Message)
	}
	return fmt.Errorf("%s answers %d (%s), so it may be no Tailrace broker; check the address", c.base.Host, status, failure.Message)
}
