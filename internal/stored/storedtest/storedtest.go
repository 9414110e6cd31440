// Package storedtest checks that values which an earlier release stored can still be read.
package storedtest

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/stored"
)

// RoundTrip decodes a state value as T and encodes it again. It fails the test if that loses or changes anything.
func RoundTrip[T any](t *testing.T, old string) T {
	t.Helper()
	value, err := stored.Decode[T](t.Name(), []byte(old))
	require.NoError(t, err)
	AssertKept(t, old, stored.Encode(value))
	return value
}

// AssertKept fails the test unless the current JSON holds all of the old JSON. Its objects may have more members.
func AssertKept(t *testing.T, old string, current []byte) {
	t.Helper()
	want := decode(t, []byte(old))
	assert.Equal(t, want, withoutAdditions(want, decode(t, current)), "a member that the last release stored is lost or changed")
}

func decode(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // versions have more digits than a float64 holds
	require.NoError(t, decoder.Decode(&value))
	return value
}

// withoutAdditions removes from current, at any depth, the members that old does not have.
func withoutAdditions(old, current any) any {
	switch current := current.(type) {
	case map[string]any:
		members, _ := old.(map[string]any)
		for name, value := range current {
			if was, known := members[name]; known {
				current[name] = withoutAdditions(was, value)
			} else {
				delete(current, name)
			}
		}
	case []any:
		elements, _ := old.([]any)
		for i := range min(len(elements), len(current)) {
			current[i] = withoutAdditions(elements[i], current[i])
		}
	}
	return current
}
