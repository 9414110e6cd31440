package clusters

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
	"tailrace/internal/secret"
	"tailrace/queue"
)

func TestTokensAreSharedRenewedAndKeptThroughAnOutage(t *testing.T) {
	t.Parallel()
	var status, requests atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path != "/" {
			t.Error("a redirect was followed")
		}
		_, given, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(status.Load()))
		fmt.Fprintf(w, `{"access_token": "for %s", "expires_in": 3600}`, given)
	}))
	defer provider.Close()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("first"), 0o600))
	cache := &tokenCache{settings: &config.OAuth{
		TokenURL: provider.URL, ClientID: "id",
		ClientSecret: secret.FromFiles("file", "", []string{path}, func(contents [][]byte) (string, error) { return string(contents[0]), nil }),
	}}
	requireToken := func(want string) {
		token, err := cache.get(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, token)
	}

	status.Store(http.StatusOK)
	requireToken("for first")
	requireToken("for first")
	require.EqualValues(t, 1, requests.Load())
	require.NoError(t, os.WriteFile(path, []byte("second"), 0o600))
	requireToken("for second")

	status.Store(http.StatusServiceUnavailable)
	cache.askAt = time.Time{}
	requireToken("for second")
	require.Greater(t, requests.Load(), int64(2))
	cache.expiry = time.Time{}
	_, err := cache.get(t.Context())
	require.ErrorContains(t, err, "503")
	require.NotErrorIs(t, err, queue.ErrKafkaLogin, "an outage is waited for")

	status.Store(http.StatusTemporaryRedirect)
	cache.askAt = time.Time{}
	_, err = cache.get(t.Context())
	require.ErrorIs(t, err, queue.ErrKafkaLogin)
}
