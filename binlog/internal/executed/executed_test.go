package executed

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
)

const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

// A server answers with the GTIDs that it had when the query began, 10 ms later.
type server struct {
	upstream.Server
	mariaDB bool
	gtids   atomic.Pointer[string]
	queries atomic.Int32
}

type conn struct {
	upstream.Conn
	server *server
}

func (s *server) With(_ context.Context, use func(upstream.Conn) error) error {
	return use(conn{server: s})
}

func (c conn) Server() wire.Server { return wire.Server{MariaDB: c.server.mariaDB} }

func (c conn) Executed(context.Context) (string, bool, error) {
	c.server.queries.Add(1)
	gtids := c.server.gtids.Load()
	time.Sleep(10 * time.Millisecond)
	if gtids == nil {
		return "", false, nil
	}
	return *gtids, true, nil
}

func TestSetsOfBothServers(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		mysql, mariaDB := &server{}, &server{mariaDB: true}
		_, err := New(mysql).Contains(t.Context(), uuid+":1")
		require.ErrorIs(t, err, ErrUnusable)
		require.ErrorContains(t, err, "has no GTIDs")

		mysql.gtids.Store(new(uuid + ":1-5:8:blue:1-2,\n4" + uuid[1:] + ":1"))
		mariaDB.gtids.Store(new("0-2-7,1-1-3,0-1-9,"))
		for db, sets := range map[*server]map[string]string{
			mysql: {
				uuid + ":2-4": "yes", uuid + ":8, \\n4" + uuid[1:] + ":1": "yes", uuid + ":blue:2": "yes",
				uuid + ":6": "no", uuid + ":1-8": "no", uuid + ":blue:3": "no", "5" + uuid[1:] + ":1": "no",
				uuid: "bad", uuid + ":5-1": "bad", "0-1-9": "bad", ",": "bad", `\n`: "bad", "' OR 1": "bad",
			},
			mariaDB: {
				"0-1-9": "yes", "0-5-8, 1-1-3": "yes", "0-1-10": "no", "0-1-10,0-1-1": "no", "2-1-1": "no",
				uuid + ":1": "bad", "0-1": "bad", ",": "bad",
			},
		} {
			for set, want := range sets {
				contains, err := New(db).Contains(t.Context(), set)
				assert.Equal(t, want == "yes", contains, set)
				assert.Equal(t, want == "bad", errors.Is(err, ErrUnusable), set)
			}
		}
	})
}

func TestCallersShareOnlyLaterQueries(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db := &server{}
		db.gtids.Store(new(uuid + ":1"))
		lookup := New(db)
		var callers sync.WaitGroup
		callers.Go(func() { _, _ = lookup.Contains(t.Context(), uuid+":1") })
		synctest.Wait()
		db.gtids.Store(new(uuid + ":1-2"))
		for range 50 {
			callers.Go(func() {
				contains, err := lookup.Contains(t.Context(), uuid+":2")
				assert.NoError(t, err)
				assert.True(t, contains)
			})
		}
		callers.Wait()
		assert.EqualValues(t, 2, db.queries.Load())
	})
}
