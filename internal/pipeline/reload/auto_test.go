package reload

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/internal/config"
)

func TestAutoReloadTakesAFileThatHasSettled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "t.yaml")
		write := func(table string) {
			text := "source: {url: 'mysql://u@db/shop'}\ntarget: {url: 'http://es'}\nx-revision: " + table + "\nindexes: {p: {table: " + table + "}}"
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
		write("first")
		settings, err := config.Load(new(pflag.FlagSet), func(name string) (string, bool) { return map[string]string{"TAILRACE_CONFIG": path}[name], true })
		require.NoError(t, err)
		c := New(Options{Config: settings, Auto: true, Logger: zap.NewNop()})
		var attempts atomic.Int32
		var refusing atomic.Bool
		defer c.Serve(func(context.Context, *config.Config) error {
			if attempts.Add(1); refusing.Load() {
				return errors.New("MySQL is down")
			}
			return nil
		})()
		go c.Run(t.Context())
		after := func(pause time.Duration) []any {
			time.Sleep(pause)
			state, _ := c.State()
			return []any{state.Revision, int(attempts.Load())}
		}

		assert.Equal(t, []any{"first", 0}, after(time.Minute+pollEvery/2))
		write("half")
		assert.Equal(t, []any{"first", 0}, after(pollEvery))
		write("second")
		assert.Equal(t, []any{"second", 1}, after(time.Minute))

		refusing.Store(true)
		write("third")
		assert.Equal(t, []any{"second", 2}, after(refusedRetry/2))
		refusing.Store(false)
		assert.Equal(t, []any{"third", 3}, after(time.Hour))
	})
}
