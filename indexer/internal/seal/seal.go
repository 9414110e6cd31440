// Package seal encrypts the parent references in documents, so that a search result does not show the keys of other
// tables. Only the search engine holds sealed references. The queue and the source know them in plain form.
//
// A plain reference is a foreign key's prefix, a colon, and the parent's key. A sealed one keeps the prefix, so that an
// audit can list the references of one foreign key. A marker has no colon and no key, and is never sealed.
//
// A cascade searches for a reference, so the same one must always give the same text. An audit must get the parent's key
// back. The cipher is therefore a synthetic IV construction: an HMAC of the reference both authenticates it and is the
// nonce for AES in counter mode. docs/records.md specifies the bytes, which are stored and cannot change.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash"
	"strings"

	"tailrace/internal/jsontext"
)

const (
	plainMark  = ":"
	sealedMark = "="
	tagBytes   = 8
	// paddingStep keeps the length of a sealed reference from telling how many digits an id has.
	paddingStep = 8
)

// A Sealer seals and opens the references of one physical index. It serves one goroutine.
// A nil Sealer leaves references plain.
type Sealer struct {
	mac   hash.Hash
	block cipher.Block

	// These are scratch space, so that sealing does not allocate.
	digest          [sha256.Size]byte
	counter, stream [aes.BlockSize]byte
	message, texts  []byte
	references      [][]byte
}

// New makes the Sealer for a key. Without a key it gives nil.
func New(key []byte) *Sealer {
	if len(key) == 0 {
		return nil
	}
	keys := sha512.Sum512(key)
	block, _ := aes.NewCipher(keys[32:]) // it fails only for a key of another size
	return &Sealer{mac: hmac.New(sha256.New, keys[:32]), block: block}
}

// Seal gives a reference as a new document holds it.
func (s *Sealer) Seal(reference string) string {
	if s == nil || !strings.Contains(reference, plainMark) {
		return reference
	}
	sealed := s.appendSealed(nil, jsontext.AppendString(nil, []byte(reference)))
	return string(sealed[1 : len(sealed)-1])
}

// Open gives the plain form of a reference that a document holds, which may be plain already.
// It reports false for one that was sealed under another key.
func (s *Sealer) Open(stored string) (reference string, ok bool) {
	prefix, encoded, isSealed := strings.Cut(stored, sealedMark)
	if !isSealed || strings.Contains(prefix, plainMark) {
		return stored, true
	}
	message, err := base64.RawURLEncoding.DecodeString(encoded)
	if s == nil || err != nil || len(message) < tagBytes {
		return "", false
	}
	s.applyStream(message)
	quoted := `"` + prefix + plainMark + string(bytes.TrimRight(message[tagBytes:], "\x00")) + `"`
	// Sealing it again checks the tag.
	if string(s.appendSealed(nil, []byte(quoted))) != `"`+stored+`"` {
		return "", false
	}
	err = json.Unmarshal([]byte(quoted), &reference)
	return reference, err == nil
}

// appendSealed seals a reference that is given as a JSON string, and appends it as one. It encrypts the text with its
// escapes, which saves decoding it, and means that no zero byte can be mistaken for padding.
func (s *Sealer) appendSealed(dst, quoted []byte) []byte {
	colon := bytes.Index(quoted, []byte(plainMark))
	if colon < 0 {
		return append(dst, quoted...)
	}
	s.mac.Reset()
	s.mac.Write(quoted[1 : len(quoted)-1])
	s.message = append(s.message[:0], s.mac.Sum(s.digest[:0])[:tagBytes]...)
	s.message = append(s.message, quoted[colon+1:len(quoted)-1]...)
	for (len(s.message)-tagBytes)%paddingStep != 0 {
		s.message = append(s.message, 0)
	}
	s.applyStream(s.message)
	dst = append(append(dst, quoted[:colon]...), sealedMark...)
	return append(base64.RawURLEncoding.AppendEncode(dst, s.message), '"')
}

// applyStream encrypts or decrypts, in place, what follows the tag of a message. cipher.NewCTR would allocate for each.
func (s *Sealer) applyStream(message []byte) {
	copy(s.counter[:], message[:tagBytes])
	rest := message[tagBytes:]
	for count := uint64(0); len(rest) > 0; count++ {
		binary.BigEndian.PutUint64(s.counter[tagBytes:], count)
		s.block.Encrypt(s.stream[:], s.counter[:])
		rest = rest[subtle.XORBytes(rest, rest, s.stream[:]):]
	}
}
