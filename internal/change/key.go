package change

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	maxIDBytes = 512 // the engines' limit
	hashPrefix = "sha256:"
	// NullKeyPrefix starts the name under which a row is parked when a column of its configured id is NULL.
	NullKeyPrefix = "null-id:"
)

var (
	emptyID   = string(ID(nil))
	unescaper = strings.NewReplacer("%3A", ":", "%25", "%")
)

// IsHashed reports whether a key cannot be its own document id.
func IsHashed(key []byte) bool { return len(key) == 0 || len(key) > maxIDBytes }

// ID gives a key's document id.
func ID(key []byte) []byte {
	if !IsHashed(key) {
		return key
	}
	sum := sha256.Sum256(key)
	return hex.AppendEncode([]byte(hashPrefix), sum[:])
}

// KeyOf gives the key behind a document id, unless only its hash is known.
func KeyOf(id string) (key string, known bool) {
	if id == emptyID {
		return "", true
	}
	return id, len(id) != len(emptyID) || !strings.HasPrefix(id, hashPrefix)
}

// EscapePart escapes, in place, the part of a composite key that starts at key[from].
func EscapePart(key []byte, from int) []byte {
	for at := from; at < len(key); at++ {
		if c := key[at]; c == '%' || c == ':' {
			key = append(key, 0, 0)
			copy(key[at+3:], key[at+1:])
			key[at], key[at+1], key[at+2] = '%', '0'+c>>4, "0123456789ABCDEF"[c&15]
			at += 2
		}
	}
	return key
}

// Split gives the parts of a key that should have that many, or nil.
func Split(key string, count int) []string {
	if count == 1 {
		return []string{key}
	}
	parts := strings.Split(key, ":")
	if len(parts) != count {
		return nil
	}
	for i, part := range parts {
		parts[i] = unescaper.Replace(part)
	}
	return parts
}
