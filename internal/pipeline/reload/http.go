package reload

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"tailrace/internal/config"
)

// A Result is the reply of POST /v1/reload.
type Result struct {
	// Changed has the dotted keys that were reloaded, with each index as indexes.NAME.
	Changed []string `json:"changed"`
}

// ServeHTTP reloads, and answers once the stages run the new configuration.
func (c *Controller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	changed, err := c.Reload(r.Context())
	_, misconfigured := errors.AsType[*config.Error](err)
	status, reply := http.StatusInternalServerError, any(nil)
	switch {
	case err == nil:
		status, reply = http.StatusOK, Result{Changed: append([]string{}, changed...)}
	case misconfigured:
		status = http.StatusBadRequest
	case errors.Is(err, errNoSource), errors.Is(err, context.Canceled):
		status = http.StatusServiceUnavailable
	}
	if err != nil {
		reply = map[string]string{"error": err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // the caller may have left
}

// LookingFirst has each request compare the file with what runs, before next answers it.
func (c *Controller) LookingFirst(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.Look(r.Context())
		next.ServeHTTP(w, r)
	})
}
