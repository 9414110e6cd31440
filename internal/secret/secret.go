// Package secret holds passwords, tokens and certificates, and reads those that come from files again when the files change.
//
// Nothing watches the files. Each use looks at them, so a value is never older than the connection or request that needs it.
package secret

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	maxFileBytes = 4 << 20
	// settleTime is the coarsest clock of a file system. A file that is younger may change again and keep its time.
	settleTime = 2 * time.Second
)

// A Value is a secret with the name of the setting that gives it. A nil Value is a secret that was not given.
type Value[T any] struct {
	// parse is nil for a secret that never changes. It comes first, so that reflect.DeepEqual stops before what mu guards.
	parse   func(contents [][]byte) (T, error)
	setting string
	paths   []string

	mu      sync.Mutex
	current T
	// contents are those that current was made from. seen describes the files as they were then, once they have settled.
	contents [][]byte
	seen     []os.FileInfo
}

type (
	// Text is a password, a key, a token or a secret URL.
	Text = Value[string]
	// TLS is the TLS settings of one side. Get returns the same pointer until a file changes. Callers must not modify it.
	TLS = Value[*tls.Config]
)

// Fixed returns a secret that never changes.
func Fixed[T any](setting string, value T) *Value[T] {
	return &Value[T]{setting: setting, current: value}
}

// FromFiles returns a secret that parse makes from the contents of files. It is first until they have been read.
// The errors of parse are logged, so they must not quote the contents.
func FromFiles[T any](setting string, first T, paths []string, parse func(contents [][]byte) (T, error)) *Value[T] {
	// A pipe, as in --token-file <(command), can be read only once.
	isPipe := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular()
	}
	if slices.ContainsFunc(paths, isPipe) {
		return Fixed(setting, first)
	}
	return &Value[T]{setting: setting, current: first, paths: paths, parse: parse}
}

// Get returns the secret as it is now. While a file is missing, empty or invalid, it returns the last good value.
func (v *Value[T]) Get() T {
	value, _ := v.look()
	return value
}

// Problem says why the files cannot be used now, or is nil.
func (v *Value[T]) Problem() error {
	if _, problem := v.look(); problem != nil {
		return fmt.Errorf("the last good value of %s stays in use, because %w", v.setting, problem)
	}
	return nil
}

// Setting names where the secret comes from, such as source.password_file, for a message about a refused login.
func (v *Value[T]) Setting() string {
	if _, problem := v.look(); problem != nil {
		return fmt.Sprintf("%s (its last good value was used, because %v)", v.setting, problem)
	}
	return v.String()
}

// String gives the name of the setting, so that printing a Value never shows the secret.
func (v *Value[T]) String() string {
	if v == nil {
		return ""
	}
	return v.setting
}

func (v *Value[T]) look() (value T, problem error) {
	if v == nil {
		return value, nil
	}
	if v.parse != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		problem = v.update()
	}
	return v.current, problem
}

// update follows symbolic links afresh, so it sees Kubernetes swap the directory behind them.
func (v *Value[T]) update() error {
	found := make([]os.FileInfo, len(v.paths))
	for i, path := range v.paths {
		info, err := os.Stat(path)
		if err != nil {
			return unreadable(err)
		}
		if !info.Mode().IsRegular() {
			return errors.New("a path does not lead to a file")
		}
		found[i] = info
	}
	if slices.EqualFunc(found, v.seen, isUnchanged) {
		return nil
	}
	settled := !slices.ContainsFunc(found, func(info os.FileInfo) bool { return time.Since(info.ModTime()) < settleTime })
	contents := make([][]byte, len(v.paths))
	for i, path := range v.paths {
		var err error
		if contents[i], err = read(path); err != nil {
			return unreadable(err)
		}
	}
	if !slices.EqualFunc(contents, v.contents, slices.Equal) {
		value, err := v.parse(contents)
		if err != nil {
			return err
		}
		v.current, v.contents = value, contents
	}
	if v.seen = nil; settled {
		v.seen = found
	}
	return nil
}

func isUnchanged(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	return data, err
}

// unreadable leaves out the file's name, as the errors of the configuration do.
func unreadable(err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("a file cannot be read: %w", err)
}
