package secret

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parseText(contents [][]byte) (string, error) {
	if len(contents[0]) == 0 {
		return "", errors.New("it is empty")
	}
	return string(contents[0]), nil
}

func TestTheLastGoodValueOutlastsABadFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "password")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	write("one")
	value := FromFiles("password_file", "one", []string{path}, parseText)
	for _, text := range []string{"one", "two", "six"} { // the size stays, and on most file systems the time does too
		write(text)
		assert.Equal(t, text, value.Get())
	}
	for problem, damage := range map[string]func(){
		"it is empty":  func() { write("") },
		"no such file": func() { require.NoError(t, os.Remove(path)) },
	} {
		damage()
		assert.Equal(t, "six", value.Get())
		require.ErrorContains(t, value.Problem(), problem)
		assert.Contains(t, value.Setting(), problem)
		write("six")
		require.NoError(t, value.Problem())
	}
	assert.Equal(t, "password_file password_file", fmt.Sprintf("%v %+v", value, value))
}

func TestAFileOfTheSameSizeAndTimeBehindALink(t *testing.T) {
	t.Parallel()
	dir, old := t.TempDir(), time.Now().Add(-time.Hour)
	link := filepath.Join(dir, "link")
	var value *Text
	for _, text := range []string{"one", "two"} {
		path := filepath.Join(dir, text)
		require.NoError(t, errors.Join(
			os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, old, old), os.Symlink(path, link+".new"), os.Rename(link+".new", link)))
		if value == nil {
			value = FromFiles("token_file", text, []string{link}, parseText)
		}
		assert.Equal(t, text, value.Get())
	}
}

func TestAPipeIsNotReadAgain(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	value := FromFiles("token_file", "first", []string{path}, parseText)
	assert.Equal(t, "first", value.Get())
	assert.NoError(t, value.Problem())
}
