package guard

import (
	"errors"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAListIsValidJSONOnlyIfItIsWhole(t *testing.T) {
	failure := errors.New("the queue is closed")
	for _, c := range []struct {
		elements      int
		ends, returns error
		body          string
	}{{0, nil, nil, "[]\n"}, {2, nil, nil, "[0,1]\n"}, {0, failure, failure, ""}, {2, failure, nil, "[0,1"}} {
		recorder := httptest.NewRecorder()
		err := List(func(send func(any) error) error {
			for i := range c.elements {
				assert.NoError(t, send(i))
			}
			return c.ends
		}).Reply(recorder)
		assert.Equal(t, c.returns, err)
		assert.Equal(t, c.body, recorder.Body.String())
	}
}
