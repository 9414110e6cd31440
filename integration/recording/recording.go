// Package recording saves all that a stopped pipeline has left behind, and later puts it back into other servers: its
// data directory, MySQL's binlog, its indexes and its Kafka topics. That lets a test upgrade from a release without
// having that release's binary.
package recording

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
)

// A Recording is a temporary folder that holds the saved parts.
type Recording struct {
	t   testing.TB
	dir string
}

// New returns an empty recording.
func New(t testing.TB) *Recording { return &Recording{t, t.TempDir()} }

// Open unpacks the recording in a zip file.
func Open(t testing.TB, file string) *Recording {
	t.Helper()
	archive, err := zip.OpenReader(file)
	require.NoError(t, err)
	defer archive.Close()
	r := New(t)
	require.NoError(t, os.CopyFS(r.dir, archive))
	return r
}

// Write packs the recording into a zip file.
func (r *Recording) Write(file string) {
	r.t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(r.t, archive.AddFS(os.DirFS(r.dir)))
	require.NoError(r.t, archive.Close())
	require.NoError(r.t, os.WriteFile(file, packed.Bytes(), 0o644))
}

// SaveDataDir copies Tailrace's data directory.
func (r *Recording) SaveDataDir(dir string) {
	r.t.Helper()
	require.NoError(r.t, os.CopyFS(filepath.Join(r.dir, "data"), os.DirFS(dir)))
}

// RestoreDataDir creates the data directory at dir.
func (r *Recording) RestoreDataDir(dir string) {
	r.t.Helper()
	require.NoError(r.t, os.CopyFS(dir, os.DirFS(filepath.Join(r.dir, "data"))))
}

// SaveBinlog copies a private server's binlog, and auto.cnf, which holds the server's UUID. It restarts the server.
func (r *Recording) SaveBinlog(server *servers.MySQLServer) {
	r.t.Helper()
	server.Stop()
	saved := filepath.Join(r.dir, "mysql")
	require.NoError(r.t, os.Mkdir(saved, 0o755))
	r.replaceBinlog(server.DataDir(), saved)
	server.Start(r.t)
}

// RestoreBinlog restarts a private server with the saved binlog and UUID. Its tables stay as they are, so the caller
// has to give them the rows that they had at the end of that binlog.
func (r *Recording) RestoreBinlog(server *servers.MySQLServer) {
	r.t.Helper()
	server.Stop()
	r.replaceBinlog(filepath.Join(r.dir, "mysql"), server.DataDir())
	server.Start(r.t)
}

func (r *Recording) replaceBinlog(from, to string) {
	r.t.Helper()
	for _, file := range r.binlogFiles(to) {
		require.NoError(r.t, os.Remove(file))
	}
	for _, file := range r.binlogFiles(from) {
		content, err := os.ReadFile(file)
		require.NoError(r.t, err)
		require.NoError(r.t, os.WriteFile(filepath.Join(to, filepath.Base(file)), content, 0o644))
	}
}

func (r *Recording) binlogFiles(dir string) (files []string) {
	r.t.Helper()
	for _, pattern := range []string{"binlog.*", "auto.cnf"} {
		found, err := filepath.Glob(filepath.Join(dir, pattern))
		require.NoError(r.t, err)
		files = append(files, found...)
	}
	return files
}

func (r *Recording) writeJSON(name string, value any) {
	r.t.Helper()
	text, err := json.Marshal(value)
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), text, 0o644))
}

func (r *Recording) readJSON(name string, into any) {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	require.NoError(r.t, err)
	require.NoError(r.t, json.Unmarshal(text, into))
}
