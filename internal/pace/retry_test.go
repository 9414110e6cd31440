package pace

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRetryUnlessFinal(t *testing.T) {
	outage, refusal := errors.New("connection refused"), errors.New("access denied")
	for name, c := range map[string]struct {
		attempts []error // the last one repeats
		want     error
	}{
		"succeeds after an outage": {[]error{outage, outage, nil}, nil},
		"stops at a final error":   {[]error{outage, refusal, nil}, refusal},
		"stops with the context":   {[]error{outage}, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				var reported []error
				next := -1
				err := RetryUnlessFinal(ctx, func() error {
					next = min(next+1, len(c.attempts)-1)
					return c.attempts[next]
				}, func(err error) bool { return errors.Is(err, refusal) }, func(err error) { reported = append(reported, err) })
				assert.Equal(t, c.want, err)
				assert.Equal(t, []error{outage}, reported, "an outage is reported once, and a final error never")
			})
		})
	}
}
