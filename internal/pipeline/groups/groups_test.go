package groups

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"tailrace/internal/pipeline/stages"
)

// A recorder stands in for the index manager, the queue and the queue's API, and notes the order of their calls.
type recorder struct {
	stages.IndexManager
	Queue
	steps []string
}

func (r *recorder) note(step string) error {
	r.steps = append(r.steps, step)
	return nil
}

func (r *recorder) Groups(bool) map[string]string                     { return map[string]string{"own": "t"} }
func (r *recorder) EnsureTopic(context.Context, string, int) error    { return r.note("create topic") }
func (r *recorder) EnsureGroup(context.Context, string, string) error { return r.note("create group") }
func (r *recorder) ServeHTTP(http.ResponseWriter, *http.Request)      { _ = r.note("serve") }

func (r *recorder) MakeUp(_ context.Context, lost func(group, topic string) bool) error {
	return r.note(fmt.Sprint("copy: ", lost("own", "t")))
}

func TestACopyIsScheduledBeforeAnOwnGroupIsLost(t *testing.T) {
	guarded := []string{"copy: true", "serve", "create topic", "create group", "copy: true"}
	for _, c := range []struct {
		method, path, body string
		want               []string
	}{
		{http.MethodDelete, "groups?group=own", "", guarded},
		{http.MethodDelete, "topics?topic=t", "", guarded},
		{http.MethodPost, "groups/reset", `{"group": "own", "topic": "t"}`, guarded},
		{http.MethodDelete, "groups?group=outside", "", []string{"serve"}},
	} {
		calls := new(recorder)
		var current stages.Current
		handler := NewGuard(&current, calls, zap.NewNop()).Wrap(calls)
		send := func() int {
			reply := httptest.NewRecorder()
			handler.ServeHTTP(reply, httptest.NewRequest(c.method, "/v1/queue/"+c.path, strings.NewReader(c.body)))
			return reply.Code
		}
		assert.Equal(t, http.StatusServiceUnavailable, send(), "before the start, any group may be the pipeline's")
		current.SetRunning(&stages.Running{Indexes: calls})
		assert.Equal(t, http.StatusOK, send())
		assert.Equal(t, c.want, calls.steps, c.path)
	}
}
